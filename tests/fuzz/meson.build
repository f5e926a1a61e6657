driver = get_option('fuzzers') ? ['fuzz.c'] : ['fuzz.c', 'replay.c']
driver_library = static_library('fuzz-driver', driver)

foreach name : [
  'elf',
  'event_names',
  'fleet',
  'folded',
  'jit_map',
  'jitdump',
  'metrics_address',
  'perf_data',
  'perf_script',
  'runtimes',
  'store',
  'store_url',
  'trace_format',
  'turns',
  'unwinder',
]
  executable('fuzz-' + name, name + '.c', dependencies: core, link_whole: driver_library,
    link_args: get_option('fuzzers') ? ['-fsanitize=fuzzer'] : [])
endforeach
