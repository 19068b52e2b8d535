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
INSERT INTO public.spillway_ledgers OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1, 0, 1, 'pod 1 1', 0, 1, '{"ready":true,"key":"[\"id\"]","address":"7e448d649b4ce003","entries":3,"rows":2,"owed":1,"rejected":1,"late":0,"run":1,"open":false,"unfinished":false,"atomic":false,"keyless":false,"doubtsTimeouts":true,"shadows":false,"nonce":"7ce8e88184b548b3","digest":"0","landed":false,"resumeRow":0,"shape":"1cf3ef25ab1460ff","text":"731204494351b6d0","wholeMs":1799369800994,"succeededMs":1799369801003,"position":null,"floor":null,"floorColumn":null,"once":[],"bounds":[]}', '\x80808080808080800500000000808080808080808005');
INSERT INTO public.spillway_pages VALUES (1, 9223372036854775807, 1, '\x4a906d9967deb22201130204319b80eefd2b9ae6f30872656d6f74652d318026020433135321d80350f19cb348b58481e8e87ca603117b226964223a2272656d6f74652d33227da6fab096af34a6fab096af3401130204324eb6f28a99881c590872656d6f74652d32');
INSERT INTO public.spillway_runs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'shop', 1799369801010, 0, '{"model":"shop","status":"rejected","read":3,"added":2,"changed":0,"removed":0,"unchanged":0,"rejected":1,"requests":3,"seconds":0.059,"newlyRejected":1,"owed":1,"malformed":0,"wholeRead":true,"shard":0,"shards":1,"started":"2027-01-08T00:56:40.948Z","phases":{"start":0.046,"extract":0,"diff":0.002,"deliver":0.001,"record":0.006},"statuses":{"200":2,"422":1}}');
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
