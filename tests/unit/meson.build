cmocka = dependency('cmocka')

foreach name : [
  'adaptive_period',
  'address_space',
  'base',
  'budget',
  'capacity',
  'trend',
  'crowding',
  'quotas',
  'query_causes',
  'query_classes',
  'query_waits',
  'query_ranges',
  'query_schedule',
  'query_selection',
  'attribution',
  'query_slices',
  'query_wakers',
  'thread_gc',
  'render',
  'folded_stream',
  'jit',
  'json',
  'fleet',
  'ledger',
  'ledger_task_stats',
  'ledger_imputation',
  'stack_requests',
  'stack_ring',
  'storage_misses',
  'comparison_noise',
  'counters',
  'critical_path',
  'decode',
  'document',
  'function_search',
  'event_list',
  'perf_queue',
  'import_text',
  'ratio_range',
  'request_log',
  'requests_row',
  'stored_requests',
  'snapshots',
  'rollups',
  'compaction',
  'store',
  'damage',
  'wait_budget',
  'waker_kinds',
  'turns',
  'long_batches',
  'tail',
  'tail_causes',
  'workdir_claim',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]))
endforeach

live_windows = files('../../cmd/record/live_windows.c', '../../cmd/record/recent_headroom.c')
foreach name : ['live_windows', 'metrics']
  test(name, executable('test_' + name, 'test_' + name + '.c', live_windows,
    dependencies: [core, cmocka]))
endforeach

subdir('symbol')
executable('example_recording', '../browser/example_recording.c', dependencies: [core, cmocka])
executable('busy_recording', '../browser/busy_recording.c', dependencies: [core, cmocka])
executable('history_recording', '../browser/history_recording.c', dependencies: [core, cmocka])
