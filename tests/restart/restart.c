/* The database server crashes and restarts during a run. The tests run serially, since they share that server. */
#include <libpq-fe.h>

#include "tests/support/sync_fixture.h"

/* SIGQUIT to a backend makes the server terminate all sessions and recover from its WAL. */
static void crash_server(struct sync_fixture *fixture)
{
    PGconn *connection = fixture->db->pg;
    kill(PQbackendPID(connection), SIGQUIT);
    WAIT_UNTIL(PQresultStatus(PQexec(fixture->state->pg, "SELECT 1")) != PGRES_TUPLES_OK);
    WAIT_UNTIL((PQreset(connection), PQstatus(connection) == CONNECTION_OK));
    PQreset(fixture->state->pg);
}

Test(restart, a_crash_during_the_read_sends_nothing)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 1000);
    fixture->query = "SELECT id, plan FROM t WHERE id < 900 OR pg_advisory_xact_lock_shared(id / 900)::text = ''";
    db_exec(fixture->db, "SELECT pg_advisory_lock(1)");
    struct process *run = fixture_start_run(fixture);
    WAIT_UNTIL(db_int(fixture->db, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'"));
    crash_server(fixture);
    assert_summary(assert_error(run, 1, "source"), "requests=0");
    fixture_recover(fixture);
    assert_ok(fixture_run(fixture), "added=1000");
}

Test(restart, the_run_survives_a_crash_during_delivery)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 1000);
    fixture->destination_options = "batch: {rows: 100}, concurrency: 1";
    struct process *run = start_run_until_fault(fixture, FAULT_HOLD, 3);
    crash_server(fixture);
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    assert_ok(run, "added=1000");
    assert_ok(fixture_run(fixture), "unchanged=1000");
    assert_int(receiver_get_record_count(fixture->api), 1000);
}
