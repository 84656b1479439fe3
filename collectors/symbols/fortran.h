/*
 * Fortran compilers decorate a procedure's name. `work` in the module `solver` is __solver_MOD_work
 * for gfortran, _QMsolverPwork for flang and solver_mp_work_ for Intel's; outside a module, work_.
 */
#pragma once

#include <stdbool.h>

/* Whether a file with a symbol of this name holds Fortran, or code that is called as Fortran is. */
bool fortran_is_marked_by(const char *symbol);
/* "solver::work" for a procedure of a module, else NULL. The caller frees it. */
char *fortran_module_name(const char *symbol);
/* "work" for work_, else NULL. Names of C can look the same. The caller frees it. */
char *fortran_external_name(const char *symbol);
