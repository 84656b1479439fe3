cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('screen')
  subdir('unit')
endif
subdir('plan')
subdir('debug_info')
if get_option('fuzzers')
  subdir('fuzz')
endif
subdir('bench')
