# SPDX-License-Identifier: MIT
project(
  'rtcontainers-target',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DVERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)

install_headers('include/rtcbench.h', 'include/rt-handover.h')

static = get_option('static')
# Lazy binding would run the dynamic linker inside the first job that makes a new call.
link_args = static ? ['-static'] : ['-Wl,-z,now']

subdir('rt-monitor')
subdir('rt-admit')
subdir('rt-guest')
subdir('rt-handover')
