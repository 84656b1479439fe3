/* What a catalog cannot show, and what the user can do about that. */
#pragma once

#include "collectors/survey/cpu_profile.h"

/* Sets the catalog's `blind_spots`, for the program that `leader` runs. */
void blind_spots_describe(struct catalog *catalog, const struct member *leader,
                          const struct cpu_profile *cpu_profile, const char *refusal);
