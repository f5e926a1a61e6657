libbpf = dependency('libbpf', version: '>=1.0', required: get_option('bpf'), include_type: 'system')
clang = find_program('clang', native: true, required: get_option('bpf'))

if libbpf.found() and clang.found()
  # The program needs libbpf's headers and nothing else of the system's.
  libbpf_headers = meson.get_external_property('sys_root', '') + libbpf.get_variable('includedir')
  program = custom_target('ledger.bpf.o',
    input: 'ledger.bpf.c', output: 'ledger.bpf.o', depfile: 'ledger.bpf.d',
    command: [clang, '-target', 'bpfel', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-ffreestanding',
      '-Wall', '-Wextra', '-Wno-missing-field-initializers', get_option('werror') ? '-Werror' : [],
      '-I' + meson.project_source_root() / 'include', '-idirafter', libbpf_headers,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  core_sources += custom_target('ledger_program', input: program, output: 'ledger_program.c',
    command: [embed, 'ledger_program', '@INPUT@'], capture: true)
  core_sources += files('../kernel_ledger.c')
  core_dependencies += libbpf
else
  core_sources += files('../kernel_ledger_absent.c')
endif
