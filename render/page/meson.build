core_sources += files('facts.c', 'page.c', 'tables.c', 'tree.c')

viewer_scripts = ['../web/search.js']
foreach name : ['data', 'words', 'dom', 'colours', 'view', 'sums', 'frames', 'graph', 'functions',
  'map', 'length_map', 'cpu_map', 'thread_map', 'stalls', 'header', 'main']
  viewer_scripts += '../web/page/' + name + '.js'
endforeach

foreach name, inputs : {
  'viewer_markup': ['../web/page/page.html'],
  'viewer_style': ['../web/page/page.css'],
  'viewer_script': viewer_scripts,
}
  core_sources += custom_target(name, input: inputs, output: name + '.c',
    command: [embed, name, '@INPUT@'], capture: true)
endforeach
