/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decoding all of a file's code would be slow. So its code is only searched for the bytes of a
 * system call instruction. Where they occur, the unwind table gives the bounds of the function, and
 * that one function is decoded.
 *
 * The file is read, and not mapped: it may be damaged or shrink, and a short read is easier to
 * survive than SIGBUS.
 */
#include "opal/sys/code/isa.h"
#include "opal/util/compiler.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_SIZE ((size_t)32 << 10)
/* The most that is decoded in one piece. A candidate in anything longer counts as a call. */
#define LONGEST_PIECE ((uint64_t)16 << 20)

/* How every linker starts .eh_frame_hdr: a version, and three encodings that all mean 32 bits. */
static const uint8_t usual_unwind_header[] = {1, 0x1b, 0x03, 0x3b};

struct unwind_header {
    uint8_t encodings[4];
    int32_t frames;
    uint32_t rows;
};

/* The rows follow the header, in order of function. Both fields count from the header. */
struct unwind_row {
    int32_t function;
    int32_t description;
};

/* The start of a frame description entry. function counts from that field itself. */
struct description {
    uint32_t length;
    uint32_t common_part;
    int32_t function;
    uint32_t function_size;
};

struct file {
    int fd;
    uint64_t size;
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    const Elf64_Phdr *unwind_table;
    uint32_t unwind_rows; /* 0 if there is no table that we understand */
    uint8_t *block;
    pp_site_visitor visit;
    void *context;
};

/* A part of the file that holds code. */
struct region {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
};

static int read_at(const struct file *file, uint64_t offset, void *buffer, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return -ENOEXEC;
    ssize_t count = TEMP_FAILURE_RETRY(pread(file->fd, buffer, size, (off_t)offset));
    if (count < 0)
        return -errno;
    return (size_t)count == size ? 0 : -ENOEXEC;
}

/* The caller frees *buffer, also after an error. */
static int read_anew(const struct file *file, uint64_t offset, size_t size, void **buffer)
{
    *buffer = malloc(size + 1);
    return *buffer ? read_at(file, offset, *buffer, size) : -ENOMEM;
}

static int read_at_address(const struct file *file, uint64_t address, void *buffer, size_t size)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return read_at(file, segment->p_offset + (address - segment->p_vaddr), buffer, size);
    }
    return -ENOEXEC;
}

/* The unwind table. */

static void find_unwind_table(struct file *file)
{
    struct unwind_header header;

    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_GNU_EH_FRAME &&
            read_at(file, segment->p_offset, &header, sizeof header) == 0 &&
            memcmp(header.encodings, usual_unwind_header, sizeof header.encodings) == 0) {
            file->unwind_table = segment;
            file->unwind_rows = header.rows;
        }
    }
}

static int read_row(const struct file *file, uint32_t index, struct unwind_row *row)
{
    uint64_t rows = file->unwind_table->p_offset + sizeof(struct unwind_header);

    return read_at(file, rows + index * sizeof *row, row, sizeof *row);
}

/* The end of the row's function; or its start, if its description is in a rare encoding. */
static uint64_t end_of_function(const struct file *file, struct unwind_row row)
{
    uint64_t start = file->unwind_table->p_vaddr + row.function;
    uint64_t place = file->unwind_table->p_vaddr + row.description;
    struct description found;

    if (read_at_address(file, place, &found, sizeof found) != 0 ||
        place + offsetof(struct description, function) + found.function != start)
        return start;
    return start + found.function_size;
}

/* Narrows the code to the function that holds the address, or to the gap between two functions. */
static int narrow_to(const struct file *file, uint64_t address, struct pp_code *code)
{
    uint64_t start = code->address;
    uint64_t end = start + code->size;
    struct unwind_row before = {0};
    uint32_t low = 0;

    for (uint32_t high = file->unwind_rows; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct unwind_row row;
        int error = read_row(file, middle, &row);

        if (error)
            return error;
        if (file->unwind_table->p_vaddr + row.function <= address) {
            before = row;
            low = middle + 1;
        } else {
            end = PP_MIN(end, file->unwind_table->p_vaddr + row.function);
            high = middle;
        }
    }
    if (low) {
        uint64_t function = file->unwind_table->p_vaddr + before.function;
        uint64_t function_end = end_of_function(file, before);

        code->is_function = function >= start && address < function_end;
        if (code->is_function)
            end = PP_MIN(end, function_end);
        start = PP_MAX(start, code->is_function ? function : PP_MIN(function_end, address));
    }
    code->offset += start - code->address;
    code->address = start;
    code->size = end - start;
    return 0;
}

/* Searching the code. A position counts from the start of its region. */

/* Visits the sites around a candidate, and moves the position past them. */
static int examine(const struct file *file, const struct region *region, uint64_t *position)
{
    struct pp_code code = {
        .size = region->size, .offset = region->offset, .address = region->address};
    const struct pp_call_site in_doubt = {region->offset + *position, region->address + *position,
                                          PP_UNKNOWN_CALL, -1};
    void *bytes;
    int error = narrow_to(file, in_doubt.address, &code);

    if (error)
        return error;
    *position = code.address + code.size - region->address;
    if (code.size > LONGEST_PIECE)
        return file->visit(&in_doubt, file->context) ? 0 : -ECANCELED;
    error = read_anew(file, code.offset, code.size, &bytes);
    code.bytes = bytes;
    if (!error)
        error = pp_isa_visit_sites(&code, file->visit, file->context);
    free(bytes);
    return error;
}

/* Each block reaches a little into the next, for an instruction that lies across their border. */
static int search(const struct file *file, struct region region)
{
    int error = region.address + region.size < region.address ? -ENOEXEC : 0;

    for (uint64_t position = 0; !error && position < region.size;) {
        size_t size = PP_MIN(region.size - position, BLOCK_SIZE + PP_ISA_CALL_SIZE);

        error = read_at(file, region.offset + position, file->block, size);
        if (error)
            break;
        size_t candidate = pp_isa_find_candidate(file->block, size);
        position += candidate < size ? candidate : BLOCK_SIZE;
        if (candidate < size)
            error = examine(file, &region, &position);
    }
    return error;
}

/* Older linkers put constants in the executable segment, and only the sections tell them apart. */
static int search_sections(const struct file *file, bool *found_code)
{
    const Elf64_Ehdr *header = &file->header;
    void *table;
    int error = read_anew(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), &table);

    for (size_t i = 0; !error && i < header->e_shnum; i++) {
        const Elf64_Shdr *section = (const Elf64_Shdr *)table + i;

        if (!(section->sh_flags & SHF_EXECINSTR) || section->sh_type == SHT_NOBITS)
            continue;
        *found_code = true;
        error =
            search(file, (struct region){section->sh_offset, section->sh_addr, section->sh_size});
    }
    free(table);
    return error;
}

static int search_segments(const struct file *file)
{
    int error = 0;

    for (size_t i = 0; !error && i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            error = search(file,
                           (struct region){segment->p_offset, segment->p_vaddr, segment->p_filesz});
    }
    return error;
}

static int read_headers(struct file *file)
{
    const Elf64_Ehdr *header = &file->header;
    struct stat status;

    if (fstat(file->fd, &status) != 0)
        return -errno;
    file->size = (uint64_t)status.st_size;
    int error = read_at(file, 0, &file->header, sizeof *header);
    if (error)
        return error;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != pp_isa_machine || !header->e_phnum ||
        header->e_phentsize != sizeof(Elf64_Phdr) ||
        (header->e_shnum && header->e_shentsize != sizeof(Elf64_Shdr)))
        return -ENOEXEC;
    void *segments;
    error = read_anew(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), &segments);
    file->segments = segments;
    return error;
}

int pp_find_call_sites(int fd, pp_site_visitor visit, void *context)
{
    struct file file = {.fd = fd, .visit = visit, .context = context};
    bool sections_have_code = false;

    if (pp_isa_machine == EM_NONE)
        return -ENOSYS;
    file.block = malloc(BLOCK_SIZE + PP_ISA_CALL_SIZE);
    int error = file.block ? read_headers(&file) : -ENOMEM;
    if (!error) {
        find_unwind_table(&file);
        error = search_sections(&file, &sections_have_code);
    }
    if (!error && !sections_have_code)
        error = search_segments(&file);
    free(file.segments);
    free(file.block);
    return error == -ECANCELED ? 0 : error;
}
