project('latmap', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
is_static = get_option('static')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DLATMAP_VERSION="@0@"'.format(meson.project_version()),
  '-DLATMAP_STATIC=@0@'.format(is_static.to_int()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2',
  '-Wno-missing-field-initializers',
  language: 'c')

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

if is_static
  add_project_arguments('-fPIE', language: 'c')
  foreach feature : ['cairo', 'curl', 'microhttpd', 'manual']
    assert(not get_option(feature).enabled(),
      'a static latmap has no @0@; set -D@0@=disabled or -Dstatic=false'.format(feature))
  endforeach
  # These are loaded at run time, so their features must not find them.
  foreach name : ['pangocairo', 'cairo-pdf', 'libcurl', 'libmicrohttpd']
    meson.override_dependency(name, dependency('', required: false))
  endforeach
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
core_sources += files('cmd/common/load.c', 'cmd/common/store_input.c')

curses = dependency('ncursesw', static: is_static)
static_link = []
if is_static
  # pkg-config gave the layers paths of shared libraries; a plain -lNAME needs no change.
  archives = []
  needed = {'libc': [], 'libiberty': iberty, 'libZydis': zydis, 'ncursesw': curses}
  foreach library : core_dependencies
    if library.type_name() == 'pkgconfig'
      library = dependency(library.name(), static: true, include_type: library.include_type())
      needed += {library.name(): library}
    endif
    archives += library
  endforeach
  core_dependencies = archives
  missing = []
  foreach name, library : needed
    if not cc.links('int main(void) { return 0; }', args: '-static', dependencies: library)
      missing += name
    endif
  endforeach
  assert(missing.length() == 0, 'cannot link these, or what they need, statically: ' +
    ', '.join(missing) + '; run scripts/build-static.sh, or give the folder of their .a files ' +
    'as -Dc_link_args=-LFOLDER')

  # glibc warns of each function that would load a module, so a new use of one fails the link.
  link_args = ['-static-pie', '-Wl,--fatal-warnings']
  foreach name : ['dlopen', 'dlerror', '__libc_dlopen_mode', 'getpwnam', 'getpwuid', 'getgrouplist']
    link_args += '-Wl,--wrap=' + name
  endforeach
  static_link = declare_dependency(sources: 'pipeline/base/static_libc.c', link_args: link_args)
endif

core = declare_dependency(
  link_with: static_library('latmap-core', core_sources,
    include_directories: includes, dependencies: core_dependencies),
  include_directories: includes,
  dependencies: [core_dependencies, static_link])

subdir('cmd')
latmap = executable('latmap', command_sources, dependencies: [core, curses], install: true,
  link_args: get_option('fuzzers') ? ['-fsanitize=fuzzer-no-link'] : [])

subdir('bench/days')
subdir('bench/replay')
subdir('tests/stores')
if not is_static
  subdir('man')
endif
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
