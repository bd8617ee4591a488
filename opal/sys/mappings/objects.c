/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/objects.h"

#include "opal/util/pages.h"

#include <link.h>
#include <string.h>

static int has_prefix(struct dl_phdr_info *object, size_t size, void *prefix)
{
    const char *slash = strrchr(object->dlpi_name, '/');

    (void)size;
    return strncmp(slash ? slash + 1 : object->dlpi_name, prefix, strlen(prefix)) == 0;
}

bool pp_object_is_loaded(const char *prefix)
{
    return dl_iterate_phdr(has_prefix, (void *)prefix);
}

struct code_search {
    uintptr_t address;
    struct pp_object_code code;
};

static int find_code(struct dl_phdr_info *object, size_t size, void *context)
{
    struct code_search *search = context;
    struct pp_object_code code = {0};
    bool holds_address = false;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type != PT_LOAD)
            continue;
        holds_address |= search->address - start < segment->p_memsz;
        if (segment->p_flags & PF_X) {
            code.start = code.start ? code.start : pp_page_floor(start);
            code.end = pp_page_ceiling(start + segment->p_memsz);
        }
    }
    if (holds_address)
        search->code = code;
    return holds_address;
}

struct pp_object_code pp_object_code_at(uintptr_t address)
{
    struct code_search search = {.address = address};

    dl_iterate_phdr(find_code, &search);
    return search.code;
}

static bool under_valgrind;

__attribute__((constructor)) static void look_for_valgrind(void)
{
    under_valgrind = pp_object_is_loaded("vgpreload_core");
}

bool pp_runs_under_valgrind(void)
{
    return under_valgrind;
}

static struct pp_loader_client *clients;

void pp_loader_add_client(struct pp_loader_client *client)
{
    client->next = clients;
    clients = client;
}

void pp_loader_consult(const char *client_name)
{
    for (const struct pp_loader_client *each = clients; each; each = each->next) {
        if (strcmp(each->name, client_name) == 0)
            each->consult();
    }
}
