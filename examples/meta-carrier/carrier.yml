# kas/container build examples/meta-carrier/carrier.yml, once gen-machine-conf has written the machine.
header:
  version: 14
  includes:
    - kas/zcu102.yml
    - kas/can.yml
    - kas/flight.yml
    - examples/meta-carrier/layer.yml

machine: carrier
