-- The columns and keys of the RCCL test runner's tables that --db-push depends on.
create table runs (
    run_id text primary key, run_number bigserial, schema_version int not null,
    created_at timestamptz not null, started_at timestamptz, finished_at timestamptz,
    ingested_at timestamptz not null default now(),
    rccl_sha text, rccl_branch text, rocm_version text, host text, gpu_arch text, label text,
    config_name text, config_description text, runner_version text, tags text[],
    num_nodes int, gpus_per_node int,
    hosts jsonb, node_names jsonb, env jsonb, metadata jsonb, summary jsonb
);
create table test_results (
    id bigserial primary key, run_id text not null references runs,
    suite text, test_name text not null, status text not null,
    test_binary text, dtype text, exec_mode text, error text, log_relpath text,
    num_nodes int, gpus_per_node int, num_ranks int, nthreads int, exit_code int,
    is_gtest bool, duration_s float8, unique (run_id, suite, test_name)
);
create table perf_rows (
    id bigserial primary key, run_id text not null references runs,
    test_result_id bigint references test_results,
    collective text, dtype text, redop text, root text, place text, wrong text,
    size_bytes bigint, count_elements bigint,
    time_us float8, algbw_gbs float8, busbw_gbs float8, avg_busbw_gbs float8
);
create table coverage (
    run_id text primary key references runs,
    regions_pct float8, functions_pct float8, lines_pct float8, branches_pct float8, raw jsonb
);
