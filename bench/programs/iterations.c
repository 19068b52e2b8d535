/* Runs a model many times in one session, as `run --every` does but without the pauses. Prints the resident memory in
 * KiB and the number of open descriptors after a tenth of the iterations, and again after the last.
 *   iterations MODEL COUNT SPOOL_DIRECTORY */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/log.h"
#include "runner/sync/run.h"

static void print_usage(void)
{
    struct rusage usage;
    int descriptor_count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    while (descriptors && readdir(descriptors))
        descriptor_count++;
    if (descriptors)
        closedir(descriptors);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %d ", usage.ru_maxrss, descriptor_count);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct model model = {0};
    struct session *session = NULL;
    const struct run_options options = {.model = &model, .spool_directory = argv[3], .shards = 1};
    long count = strtol(argv[2], NULL, 10);
    struct error *err = model_load(&model, argv[1], argv[3], NEEDS_ALL);
    for (long i = 1; !err && i <= count; i++) {
        struct summary summary;
        summary_start(&summary, 0, 1);
        summary.model = model.name;
        err = run_iteration(&session, &options, &summary);
        summary_free(&summary);
        if (i == count / 10 || i == count)
            print_usage();
    }
    printf("\n");
    run_end_iterations(&session);
    if (err)
        log_error(err);
    return err != NULL;
}
