/* Types, fields and methods by their tokens, whether an assembly defines them or refers to them. */
#pragma once

#include "collectors/assembly/signature.h"

/* Without its namespace and the types around it. */
const char *type_own_name(const struct metadata *metadata, uint32_t type);
/* "Shop.Orders+Line`1". The caller frees it. */
char *type_full_name(const struct metadata *metadata, uint32_t type);
bool type_is(const struct metadata *metadata, uint32_t type, const char *namespace,
             const char *name);
/* 0 unless it is nested. */
uint32_t type_outer(const struct metadata *metadata, uint32_t type);
/* The assembly that a reference says it is in; "" for a type of this one. */
const char *type_assembly_name(const struct metadata *metadata, uint32_t type);
/* The row of TABLE_TYPE or TABLE_TYPE_REF with this full name, or 0. */
uint32_t type_find(const struct metadata *metadata, enum metadata_table table,
                   const char *full_name);
/* As in C#, without namespaces: "List<int>[]". `method` is the one in whose signature it is. The
 * caller frees it. */
char *type_text(const struct metadata *metadata, uint32_t method,
                const struct signature_type *type);
/* "<K,V>" for a generic type or method, and otherwise "". The caller frees it. */
char *generic_parameters_text(const struct metadata *metadata, uint32_t owner);

const char *member_name(const struct metadata *metadata, uint32_t member);
struct bytes member_signature(const struct metadata *metadata, uint32_t member);
bool member_is_static_field(const struct metadata *metadata, uint32_t field);
/* Its type, without type arguments. */
uint32_t member_owner(const struct metadata *metadata, uint32_t member);

/* Whether a type or method has the attribute with this own name. `value` may be NULL. */
bool member_attribute(const struct metadata *metadata, uint32_t member, const char *name,
                      struct bytes *value);
