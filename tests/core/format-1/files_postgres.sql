CREATE TABLE public.spillway_format (
    version bigint NOT NULL
);
CREATE TABLE public.spillway_journal (
    ledger bigint NOT NULL,
    number bigint NOT NULL,
    events bytea NOT NULL
);
ALTER TABLE ONLY public.spillway_journal ALTER COLUMN events SET STORAGE EXTERNAL;
CREATE TABLE public.spillway_ledgers (
    id bigint NOT NULL,
    tenant text NOT NULL,
    model text NOT NULL,
    generation bigint NOT NULL,
    shard bigint NOT NULL,
    shards bigint NOT NULL,
    holder text NOT NULL,
    lease_until bigint NOT NULL,
    fence bigint NOT NULL,
    meta text,
    progress bytea
);
ALTER TABLE public.spillway_ledgers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spillway_ledgers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spillway_notes (
    tenant text NOT NULL,
    model text NOT NULL,
    name text NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.spillway_pages (
    ledger bigint NOT NULL,
    last bigint NOT NULL,
    owed bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.spillway_runs (
    id bigint NOT NULL,
    tenant text NOT NULL,
    model text NOT NULL,
    ended bigint NOT NULL,
    failed bigint NOT NULL,
    summary text NOT NULL
);
ALTER TABLE public.spillway_runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spillway_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.spillway_format VALUES (1);
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'snapshot', 1, 0, 1, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"6b5f39e06ac53e8d","entries":2,"rows":2,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":true,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"8238e18a185a16d1","digest":"0","landed":true,"resumeRow":0,"shape":"c1fd27ea023fc8e5","text":"62e7bd4f723d5dad","wholeMs":1799369800249,"succeededMs":1799369800258,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'changes', 1, 0, 1, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"185e8e89e1adb095","entries":2,"rows":2,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":true,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"a0a488ef5eee0ca","digest":"0","landed":true,"resumeRow":0,"shape":"f11c4db413ffb6c7","text":"b21884fd2116be9a","wholeMs":1799369800331,"succeededMs":1799369800339,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_notes VALUES ('default', 'changes', 'file.0', '\xcae0eef58e480a0a6f75742f3230323730313038543030353634303333385a2e6e646a736f6e');
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 0, '\x3268c5cd6203adf701040204319233af17f71ff87f02040204328a53c62dd9ba9af50a');
INSERT INTO public.spillway_pages VALUES (2, 9223372036854775807, 0, '\xf8007956b8d1cfb3010402043148d8e03ff4e29f580204020432a49afcb5df3402470a');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'snapshot', 1799369800265, 0, '{"model":"snapshot","status":"ok","read":2,"added":2,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":0,"seconds":0.102,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:40.156Z","phases":{"start":0.094,"extract":0,"diff":0.002,"deliver":0.002,"record":0.005},"guarded":0,"file":"out.csv"}');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'changes', 1799369800342, 0, '{"model":"changes","status":"ok","read":2,"added":2,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":0,"seconds":0.045,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:40.295Z","phases":{"start":0.036,"extract":0,"diff":0,"deliver":0.003,"record":0.005},"file":"out/20270108T005640338Z.ndjson"}');
SELECT pg_catalog.setval('public.spillway_ledgers_id_seq', 2, true);
SELECT pg_catalog.setval('public.spillway_runs_id_seq', 2, true);
ALTER TABLE ONLY public.spillway_format
    ADD CONSTRAINT spillway_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.spillway_journal
    ADD CONSTRAINT spillway_journal_pkey PRIMARY KEY (ledger, number);
ALTER TABLE ONLY public.spillway_ledgers
    ADD CONSTRAINT spillway_ledgers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spillway_ledgers
    ADD CONSTRAINT spillway_ledgers_tenant_model_generation_shard_key UNIQUE (tenant, model, generation, shard);
ALTER TABLE ONLY public.spillway_notes
    ADD CONSTRAINT spillway_notes_pkey PRIMARY KEY (tenant, model, name);
ALTER TABLE ONLY public.spillway_pages
    ADD CONSTRAINT spillway_pages_pkey PRIMARY KEY (ledger, last);
ALTER TABLE ONLY public.spillway_runs
    ADD CONSTRAINT spillway_runs_pkey PRIMARY KEY (id);
CREATE INDEX spillway_pages_owed ON public.spillway_pages USING btree (ledger, last) WHERE (owed > 0);
CREATE INDEX spillway_runs_model ON public.spillway_runs USING btree (tenant, model, ended);
