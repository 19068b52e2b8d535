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
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1, 0, 2, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":3,"rows":3,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"1dbfd84b19caf6fb","digest":"0","landed":false,"resumeRow":0,"shape":"f34067bae1cde2ad","text":"9d7a01111b9c3677","wholeMs":1799369801355,"succeededMs":1799369801361,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'shop', 1, 1, 2, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":9,"rows":9,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"1ec06751e33f61c4","digest":"0","landed":false,"resumeRow":0,"shape":"f34067bae1cde2ad","text":"9d7a01111b9c3677","wholeMs":1799369801396,"succeededMs":1799369801399,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\xffffffffffffffffff01000000');
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'shop', 2, 0, 3, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":5,"rows":5,"owed":0,"rejected":0,"late":0,"run":1,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"efb849ccb83f9e4d","digest":"0","landed":false,"resumeRow":0,"shape":"f34067bae1cde2ad","text":"9d7a01111b9c3677","wholeMs":1799369801439,"succeededMs":1799369801439,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', NULL);
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 0, '\x1a166cea611783a40104020433135321d80350f19c0204020439ba7b4343e8b14e740a0403083131d2c54b6b2f4eea7412');
INSERT INTO public.spillway_pages VALUES (2, 9223372036854775807, 0, '\x0f0266468694c7810104020435f12fccd4800391f51a04020437f575053d33ccab032a040204319b80eefd2b9ae6f30204020436bbae06b2d898d26a220403083130e41e3eb131dd9fa33a04020438fd3fc895d01d5f423204030831327440527369207a5b4204020434df2b338a9819953512040204324eb6f28a99881c590a');
INSERT INTO public.spillway_pages VALUES (3, 9223372036854775807, 0, '\xd43973c79ae7f6920003020435f12fccd4800391f503020437f575053d33ccab03030204319b80eefd2b9ae6f30303083130e41e3eb131dd9fa30303083131d2c54b6b2f4eea74');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1799369801364, 0, '{"model":"shop","status":"ok","read":3,"added":3,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":1,"seconds":0.059,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":2,"started":"2027-01-08T00:56:41.303Z","phases":{"start":0.053,"extract":0,"diff":0.001,"deliver":0.002,"record":0.002},"statuses":{"200":1}}');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'shop', 1799369801400, 0, '{"model":"shop","status":"ok","read":9,"added":9,"changed":0,"removed":0,"unchanged":0,"rejected":0,"requests":1,"seconds":0.023,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":1,"shards":2,"started":"2027-01-08T00:56:41.376Z","phases":{"start":0.02,"extract":0,"diff":0,"deliver":0.001,"record":0.001},"statuses":{"200":1}}');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'shop', 1799369801442, 0, '{"model":"shop","status":"ok","read":5,"added":0,"changed":0,"removed":0,"unchanged":5,"rejected":0,"requests":0,"seconds":0.03,"newlyRejected":0,"owed":0,"malformed":0,"wholeRead":true,"shard":0,"shards":3,"started":"2027-01-08T00:56:41.41Z","phases":{"start":0.029,"extract":0,"diff":0,"deliver":0,"record":0},"statuses":{}}');
SELECT pg_catalog.setval('public.spillway_ledgers_id_seq', 3, true);
SELECT pg_catalog.setval('public.spillway_runs_id_seq', 3, true);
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
