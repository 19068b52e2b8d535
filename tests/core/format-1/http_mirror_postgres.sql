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
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1, 0, 1, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":5,"rows":5,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"384dc881ebb616d1","digest":"0","landed":false,"resumeRow":0,"shape":"b2a94c69c8529741","text":"db03fae5cc77d024","wholeMs":1799369940998,"succeededMs":1799369941005,"position":null,"floor":null,"floorColumn":null,"once":["first"],"bounds":[]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 0, '\x4c4c75a3453ca1180104020435f12fccd4800391f522040204319b80eefd2b9ae6f30204020433135321d80350f19c1204020434df2b338a981995351a040204324eb6f28a99881c590a');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1799369941019, 0, '{"model":"shop","status":"ok","read":5,"added":5,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":1,"seconds":0.072,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:59:00.933Z","phases":{"start":0.065,"extract":0,"diff":0.001,"deliver":0.004,"record":0.002},"statuses":{"200":1}}');
SELECT pg_catalog.setval('public.spillway_ledgers_id_seq', 1, true);
SELECT pg_catalog.setval('public.spillway_runs_id_seq', 1, true);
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
