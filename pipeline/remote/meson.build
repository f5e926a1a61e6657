core_sources += files(
  'address.c',
  'clickhouse.c',
  'fleet_hosts.c',
  'fleet_reader.c',
  'fleet_requests.c',
  'fleet_schema.c',
  'fleet_sums.c',
  'fleet_writer.c',
  'minute_sums.c',
  'pyroscope.c',
  'site_reader.c',
  'site_sums.c',
  'site_writer.c',
)

# Only the header is used here: http.c loads the library.
curl = dependency('libcurl', version: '>=7.56', required: get_option('curl'),
  include_type: 'system')
core_sources += files(curl.found() ? 'http.c' : 'http_absent.c')
if curl.found()
  core_dependencies += curl.partial_dependency(compile_args: true)
endif
