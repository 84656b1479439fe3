/* Recognising a program that moves its own code by hand, from its machine code. */
#pragma once

#include <stdbool.h>

struct image;

/*
 * Whether one function maps memory over a fixed address, and it, a direct caller or a helper of
 * either also copy memory, make memory executable, and either find their own code or ask for huge
 * pages. A JIT compiler or an allocator does some of these, but not all in one place.
 */
bool image_remaps_its_code(struct image *image);
