# SPDX-License-Identifier: MIT
protocol = files('../rt-monitor/quantity.c', 'protocol.c')

executable(
  'rt-admitd',
  protocol,
  files(
    'account.c',
    'books.c',
    'caller.c',
    'claims.c',
    'core.c',
    'daemon.c',
    'floors.c',
    'kernel.c',
    'listing.c',
    'reserve.c',
    'server.c',
    'strays.c',
    'text.c',
    'verdict.c',
  ),
  c_args: ['-fstack-protector-strong'],
  link_args: link_args,
  install: true,
)

# An image makes it setuid root.
executable(
  'rt-confine',
  files('../rt-monitor/quantity.c', 'account.c', 'confine.c', 'filter.c', 'text.c'),
  c_args: ['-fstack-protector-strong'],
  link_args: link_args,
  install: true,
)

# Static wherever it can be: it is mounted into strangers' images, which have any C library or none.
executable(
  'rt-admit',
  protocol,
  files('ask.c', 'client.c', 'filter.c', 'text.c', 'threads.c', 'turn.c'),
  link_args: get_option('b_sanitize') == 'none' ? ['-static'] : [],
  install: true,
)

executable('rt-hog', 'hog.c', dependencies: dependency('threads'), link_args: link_args, install: true)
