executable('dump_plans', 'dump_plans.c', dependencies: collectors_dep)

raw_code_lib = static_library(
  'raw_code',
  'raw_code.c',
  dependencies: collectors_dep,
  build_by_default: false,
)

if cmocka.found()
  test(
    'plan',
    executable(
      'test_plan',
      '../unit/test_plan.c',
      'cases.S',
      link_with: raw_code_lib,
      dependencies: [collectors_dep, cmocka],
      build_by_default: false,
    ),
    timeout: 120,
  )
endif
