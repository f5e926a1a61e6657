/* Stands in for everything that draws, in a build without cairo. */
#include "picture.h"
#include "render/document/document.h"

struct error *picture_probe(void)
{
    return error_new(ERROR_FAILED,
                     "this latmap was built without cairo, which draws PNG and PDF; %s, or write "
                     "SVG or HTML",
                     LATMAP_STATIC ? "copy the workdir to a machine with the whole package"
                                   : "install libcairo2-dev and libpango1.0-dev and build again");
}

struct error *picture_write_png(FILE *out, const struct layout *layout)
{
    (void)out, (void)layout;
    return picture_probe();
}

struct error *picture_write_pdf(FILE *out, const struct layout *layout)
{
    (void)out, (void)layout;
    return picture_probe();
}

struct error *document_write_pdf(FILE *out, const struct document *document,
                                 const struct profile *profile)
{
    (void)out, (void)document, (void)profile;
    return picture_probe();
}
