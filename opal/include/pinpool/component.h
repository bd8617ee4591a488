/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every component is made of, and the interface of the pin framework.
 *
 * A component defines one descriptor, pinpool_<framework>_<name>_component. Built outside the
 * tree, it is the file pinpool_<framework>_<name>.so, and need not link with libpinpool: all that
 * it needs comes through struct pinpool_host.
 */
#ifndef PINPOOL_COMPONENT_H
#define PINPOOL_COMPONENT_H

#include <pinpool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rises whenever a struct or a flag of these headers changes. A component that was built with
   another number is refused, and has to be built again. */
#define PINPOOL_COMPONENT_ABI 2U

/* The number of a parameter that is "auto", and of one that is "unlimited". */
#define PINPOOL_PARAM_AUTO (UINT64_MAX - 1)
#define PINPOOL_UNLIMITED UINT64_MAX

/* A parameter whose default is "auto" also takes that word. */
enum pinpool_param_type {
    PINPOOL_PARAM_STRING = 0,
    PINPOOL_PARAM_BOOL = 1,
    PINPOOL_PARAM_COUNT = 2,
    PINPOOL_PARAM_SIZE = 3,    /* in bytes */
    PINPOOL_PARAM_PERCENT = 4, /* its number is in millionths: 12.5% is 125000 */
    PINPOOL_PARAM_CHOICE = 5   /* its number is the position in choices, from 0 */
};

struct pinpool_param {
    const char *name; /* in full: <framework>_<component>_<parameter> */
    enum pinpool_param_type type;
    const char *default_value;
    const char *help;
    const char *choices; /* "a,b,c", for PINPOOL_PARAM_CHOICE */
};

/* The library's services. The struct and its strings last only for the call that is given it. */
struct pinpool_host {
    const char *(*text)(const struct pinpool_host *host, const char *param);
    uint64_t (*number)(const struct pinpool_host *host, const char *param);
    /* Records the sentence for pinpool_last_error(), and returns error. */
    int (*fail)(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
    void (*log)(enum pinpool_log_level level, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
};

struct pinpool_component {
    unsigned abi; /* PINPOOL_COMPONENT_ABI */
    int priority; /* the highest is tried first; one below 0 only if it is named */
    const char *framework;
    const char *name;
    const char *summary;
    const struct pinpool_param *params; /* NULL, or ending in one without a name */
};

struct pinpool_pin_component {
    struct pinpool_component base;
    /* Fills in a device, zeroed but for its struct_size, whose strings must
       last until its close callback; or says through host->fail why this way to pin is not usable
       here. */
    int (*open)(const struct pinpool_host *host, struct pinpool_device *device);
};

/* The parameters of the library and of its built-in components, counting from 0; NULL past the
   last. For a runtime that shows them among its own. It reads and loads nothing. */
PINPOOL_API const struct pinpool_param *pinpool_param_at(size_t index);

#ifdef __cplusplus
}
#endif

#endif
