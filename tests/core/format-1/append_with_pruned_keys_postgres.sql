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
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1, 0, 1, 'pod 1 1', 0, 2, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":1,"rows":1,"owed":0,"rejected":0,"late":0,"run":2,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":false,"shadows":false,"nonce":"63ce3a22d682007b","digest":"0","landed":false,"resumeRow":0,"shape":"c39ec6770c161f7b","text":"736a56d7ae4e0ecf","wholeMs":1799369799849,"succeededMs":1799369799938,"position":null,"floor":"5","floorColumn":"id","once":[],"bounds":[{"value":"5","readMs":1799369799924}]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 0, '\x919dd5f90f5adaf10203020435f12fccd4800391f5');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1799369799862, 0, '{"model":"shop","status":"ok","read":5,"added":5,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":1,"seconds":0.109,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:39.748Z","phases":{"start":0.101,"extract":0,"diff":0,"deliver":0.003,"record":0.004},"statuses":{"200":1}}');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'shop', 1799369799940, 0, '{"model":"shop","status":"ok","read":1,"added":0,"changed":0,"removed":0,"unchanged":1,"rejected":0,"requests":0,"seconds":0.059,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":false,"shard":0,"shards":1,"started":"2027-01-08T00:56:39.879Z","phases":{"start":0.045,"extract":0,"diff":0.005,"deliver":0,"record":0.008},"statuses":{}}');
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
