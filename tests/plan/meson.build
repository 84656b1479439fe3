executable('dump_plans', 'dump_plans.c', dependencies: collectors_dep)
