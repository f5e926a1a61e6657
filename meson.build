project('latmap', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DLATMAP_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2',
  '-Wno-missing-field-initializers',
  language: 'c')

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

includes = include_directories('.', 'pipeline')
embed = find_program('scripts/embed.sh')

# Each layer adds its own files and libraries to these.
core_sources = []
core_dependencies = [dependency('threads'), cc.find_library('m')]

subdir('pipeline/base')
subdir('pipeline/model')
subdir('pipeline/decode')
subdir('pipeline/symbol')
subdir('pipeline/ledger')
subdir('pipeline/store')
subdir('pipeline/attribute')
subdir('pipeline/compact')
subdir('pipeline/query')
subdir('pipeline/analysis')
subdir('pipeline/remote')
subdir('pipeline/collect')
subdir('pipeline/import')
subdir('render')
subdir('rules')

# Unit tests and fuzz targets read their inputs as the commands do.
core_sources += files('cmd/common/load.c')

core = declare_dependency(
  link_with: static_library('latmap-core', core_sources,
    include_directories: includes, dependencies: core_dependencies),
  include_directories: includes,
  dependencies: core_dependencies)

subdir('cmd')
latmap = executable('latmap', command_sources, dependencies: [core, dependency('ncursesw')], install: true,
  link_args: get_option('fuzzers') ? ['-fsanitize=fuzzer-no-link'] : [])

subdir('bench/replay')
subdir('man')
subdir('completion')

# Laid out as in the source, so that the links between them hold.
documents = get_option('datadir') / 'doc/latmap'
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: documents)
install_subdir('rules', install_dir: documents, exclude_files: ['meson.build'])
install_subdir('docs', install_dir: documents)
install_data('examples/latmap@.service', 'examples/latmap-flight@.service',
  'examples/alerts.yml', 'examples/slow_requests.c',
  install_dir: documents / 'examples')

if get_option('unit_tests')
  subdir('tests/unit')
endif
if get_option('unit_tests') or get_option('fuzzers')
  subdir('tests/fuzz')
endif
