# SPDX-License-Identifier: MIT
headers = include_directories('../include')

executable('rt-handover', 'steer.c', include_directories: headers, link_args: link_args, install: true)

executable(
  'rt-loop',
  files('../rt-monitor/quantity.c', 'loop.c'),
  include_directories: headers,
  link_args: link_args,
  install: true,
)
