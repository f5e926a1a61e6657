executable('days', 'main.c', dependencies: core, build_by_default: get_option('unit_tests'))
