/* libFuzzer's entry point. $FUZZ_TARGET picks the target. */
#include <stdlib.h>

#include "tests/fuzz/targets/fuzz.h"

#define ROW(name) {#name, fuzz_##name},

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static fuzz_target *find_target(const char *name)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {FUZZ_TARGETS(ROW)};
    for (size_t i = 0; name && i < COUNT(targets); i++) {
        if (strcmp(name, targets[i].name) == 0)
            return targets[i].run;
    }
    fuzz_fail("FUZZ_TARGET names a target", __FILE__, __LINE__);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *run;
    if (!run)
        run = find_target(getenv("FUZZ_TARGET"));
    run((struct span){(const char *)data, size});
    return 0;
}
