#include "tests/support/support.h"

Test(demo, moves_only_the_edited_rows_and_can_be_run_twice)
{
    setenv("DEMO_RECEIVER", DEMO_RECEIVER, 1);
    setenv("DEMO_DIR", get_test_path("demo"), 1);
    for (int i = 0; i < 2; i++) {
        const char *out = assert_exit(run_command(SOURCE_DIR "/demo/run.sh"), 0)->out;
        assert_contains(out, "1000 read, 1000 added");
        assert_contains(out, "1 added, 2 changed, 1 removed, 997 unchanged");
        assert_contains(out, "/contacts/delete: 1 record\n      {\"id\":13}");
        assert_contains(out, "0 added, 0 changed, 0 removed, 1000 unchanged");
    }
}
