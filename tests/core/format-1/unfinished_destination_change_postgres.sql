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
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1, 0, 1, 'pod 1 1', 0, 2, '{"ready":true,"key":"[\"id\"]","address":"da5ce7ece1d6c87f","entries":3,"rows":3,"owed":3,"rejected":0,"late":0,"run":2,"open":false,"unfinished":true,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"d0ed35c098355fa6","digest":"0","landed":false,"resumeRow":0,"shape":"0","text":"1bcc3684a172e348","wholeMs":1799369801619,"succeededMs":1799369801623,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\x838080808080808002000000');
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 3, '\x2cb481ffaa6bac04028196300204319b80eefd2b9ae6f3a65f3598c035edd003e04c9b648d447e00819630020433135321d80350f19ca65f3598c035edd003e04c9b648d447e008196300204324eb6f28a99881c59a65f3598c035edd003e04c9b648d447e00');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1799369801625, 0, '{"model":"shop","status":"ok","read":3,"added":3,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":1,"seconds":0.038,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:41.584Z","phases":{"start":0.035,"extract":0,"diff":0,"deliver":0.001,"record":0.002},"statuses":{"200":1}}');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'shop', 1799369801685, 1, '{"model":"shop","status":"failed","error":{"code":"destination","message":"http://api.invalid answered 503 to POST destination.url, and nothing was acknowledged in retry.for, 1ms","hint":"check that the API is up and within its quota; the next run goes on from here"},"read":3,"added":0,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":2,"seconds":0.044,"newlyRejected":0,"owed":3,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:41.639Z","phases":{"start":0.034,"extract":0,"diff":0,"deliver":0.003,"record":0.007},"statuses":{"503":2}}');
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
