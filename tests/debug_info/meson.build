executable('check_search', 'check_search.c', dependencies: collectors_dep)
