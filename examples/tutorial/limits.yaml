clock: virtual
scenarios:
  "*":
    limits:
      missed: 0
      response: {max: 200us}
