scdoc = find_program('scdoc', native: true, required: get_option('manual'))
if not scdoc.found()
  subdir_done()
endif

make_page = find_program('make-page.sh')
# A cross build cannot ask its program for the options, so its pages point to --help.
program = meson.is_cross_build() ? [] : [latmap]

pages = []
foreach name : ['latmap', 'latmap-diff', 'latmap-doctor', 'latmap-export', 'latmap-import',
  'latmap-push', 'latmap-record', 'latmap-render', 'latmap-report', 'latmap-top']
  pages += custom_target(name + '.1', input: name + '.scd', output: name + '.1',
    command: [make_page, scdoc, '@INPUT@', '@OUTPUT@', program],
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
alias_target('manual', pages)
