/* Linked into the static binary only, so that it loads no shared library. The host's would crash it, unless they were
 * built for the very same glibc. */
#include <nss.h>
#include <stddef.h>

/* Not systemd, mdns or sss: `files` and `dns` are built in. */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("services", "files");
}

/* The linker sends dlopen and dlerror here. An openssl.cnf may name a provider, and a MySQL server a login plug-in. */
void *refuse_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");
const char *get_dlopen_error(void) __asm__("__wrap_dlerror");

void *refuse_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

const char *get_dlopen_error(void)
{
    return "the static binary loads no plug-ins";
}
