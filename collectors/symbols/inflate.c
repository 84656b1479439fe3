#include "collectors/symbols/inflate.h"

#include "base/memory.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    PIECE_BYTES = 256 << 10,
    GNU_HEADER_BYTES = 12,
    ZSTD_COMPRESSION = 2, /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
};

struct inflation {
    const struct section *section;
    struct bytes packed;
    uint64_t bytes_left;
    uint8_t *piece;
    inflate_sink *sink;
    void *context;
};

static bool fail_as_damaged(const struct inflation *inflation, struct error *error)
{
    return error_fail(error, "its compressed section %.40s is damaged", inflation->section->name);
}

static bool pass_on(struct inflation *inflation, size_t size, struct error *error)
{
    if (size > inflation->bytes_left)
        return fail_as_damaged(inflation, error);
    inflation->bytes_left -= size;
    return inflation->sink(inflation->context, (struct bytes){inflation->piece, size}, error);
}

static bool inflate_zlib(struct inflation *inflation, struct error *error)
{
    z_stream stream = {0};
    int status = inflateInit(&stream);
    bool ok = true;
    while (ok && status == Z_OK && inflation->bytes_left) {
        stream.next_in = inflation->packed.data;
        stream.avail_in = MIN(inflation->packed.size, PIECE_BYTES);
        stream.next_out = inflation->piece;
        stream.avail_out = PIECE_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        inflation->packed = bytes_from(inflation->packed, stream.next_in - inflation->packed.data);
        ok = pass_on(inflation, PIECE_BYTES - stream.avail_out, error);
        /* A section may hold several streams. */
        if (status == Z_STREAM_END)
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return ok && (status == Z_OK || fail_as_damaged(inflation, error));
}

static bool inflate_zstd(struct inflation *inflation, struct error *error)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = {inflation->packed.data, inflation->packed.size, 0};
    bool ok = true;
    while (ok && stream && inflation->bytes_left) {
        ZSTD_outBuffer out = {inflation->piece, PIECE_BYTES, 0};
        size_t before = in.pos;
        if (ZSTD_isError(ZSTD_decompressStream(stream, &out, &in)) ||
            (!out.pos && in.pos == before))
            break;
        ok = pass_on(inflation, out.pos, error);
    }
    ZSTD_freeDStream(stream);
    return ok;
}

bool section_is_compressed(const struct section *section)
{
    return (section->header.sh_flags & SHF_COMPRESSED) ||
           strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0;
}

bool section_inflate(const struct elf_file *file, const struct section *section, inflate_sink *sink,
                     void *context, struct error *error)
{
    struct bytes stored =
        bytes_slice(file->content, section->header.sh_offset, section->header.sh_size);
    bool is_standard = section->header.sh_flags & SHF_COMPRESSED;
    /* Go leaves a ".zdebug" section as it is if compressing gains nothing. */
    if (!is_standard && (!section_is_compressed(section) || stored.size <= 4 ||
                         memcmp(stored.data, "ZLIB", 4) != 0))
        return sink(context, stored, error);
    uint64_t method = is_standard ? bytes_number(stored, 0, 4) : ELFCOMPRESS_ZLIB;
    if (method != ELFCOMPRESS_ZLIB && method != ZSTD_COMPRESSION)
        return error_fail(error, "its section %.40s is compressed with neither zlib nor zstd",
                          section->name);
    struct inflation inflation = {
        .section = section,
        .packed = bytes_from(stored, is_standard ? sizeof(Elf64_Chdr) : GNU_HEADER_BYTES),
        .bytes_left = elf_file_inflated_size(file, section),
        .piece = xrealloc(NULL, PIECE_BYTES, 1),
        .sink = sink,
        .context = context,
    };
    bool ok = (method == ELFCOMPRESS_ZLIB ? inflate_zlib : inflate_zstd)(&inflation, error);
    free(inflation.piece);
    return ok && (!inflation.bytes_left || fail_as_damaged(&inflation, error));
}
