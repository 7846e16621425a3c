"""A pasted command is read as a shell would read it, and never run."""
import shutil
import subprocess

import pytest

TRAIN = "python3 -m maxtext.trainers.pre_train.train base.yml"
KEYS = "model_name=qwen3-0.6b per_device_batch_size=2 max_target_length=512"
SECRET = "hf_s3cr3tT0k3nValue"


def scenario(command):
    return {"system": {"slice": "v6e-4"}, "workload": {"launch": {"command": command}}}


def resolved(podsim, command):
    return podsim("check", podsim.write("s.yaml", scenario(command))).stdout


@pytest.fixture(scope="module")
def plain_job(shared_podsim):
    return resolved(shared_podsim, f"{TRAIN} {KEYS}")


@pytest.mark.parametrize(
    "command",
    [
        f"#!/bin/bash\nset -e  # it's strict\ncd ~/maxtext && {TRAIN} {KEYS} > log 2>&1 &",
        f"{TRAIN} \\  \r\n  model_name='qwen3-0.6b' \\\r\n\t\"per_device_batch_size=2\" max_target_length=512 | tee x",
        f'B=2; ARGS="model_name=qwen3-0.6b \\\n per_device_batch_size=${{B}}"\n'
        f'{TRAIN} $ARGS max_target_length=${{L:-512}} "$@"',
        f"A=(model_name=qwen3-0.6b  # the model\n per_device_batch_size=1)\nA+=(per_device_batch_size=2)\n"
        f'{TRAIN} "${{A[@]}}" max_target_length=512',
        f'python3 "$ROOT"/MaxText/train.py $ROOT/configs/base.yml {KEYS} run_name=$(date +%s) hf_access_token=`cat t`',
        f'K="{KEYS}"\nxpk workload create --cluster $C --command "set -e && {TRAIN} ${{K}} dataset_path=$DATA"',
        f"export M_MAX_TARGET_LENGTH=512\nbash -c '{TRAIN} model_name=qwen3-0.6b per_device_batch_size=2'",
        f'if [ -n "$R" ]; then export M_RUN_NAME=$R; fi\ncat <<END >notes\n{TRAIN} it\'s\nEND\n{TRAIN} {KEYS}',
        f"```bash\nB=2\n(B=4)\necho {TRAIN}\n{TRAIN} {KEYS} per_device_batch_size=$B\n```",
        f"export LIBTPU_INIT_ARGS=--xla_tpu_scoped_vmem_limit_kib=1\ndocker run image {TRAIN} {KEYS}",
        f"python3 -m maxtext.trainers.post_train.sft.train_sft {KEYS}",
    ],
)
def test_every_way_to_write_a_command_gives_one_job(podsim, plain_job, command):
    assert resolved(podsim, command) == plain_job


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is the oracle")
@pytest.mark.parametrize("lines", [
    'export LIBTPU_INIT_ARGS="--xla_a=1 \\\n  --xla_b=2"',
    "A='--xla_a=1'; B=\"$A --xla_b\"; B+=' --xla_c'; LIBTPU_INIT_ARGS=$B; export LIBTPU_INIT_ARGS",
    'set -a\nE=\nLIBTPU_INIT_ARGS="${E:---xla_a} ${E---xla_b} ${E:+--xla_c} ${U:=--xla_d} $U"',
    "export LIBTPU_INIT_ARGS=--xla_a\\ --xla_'$b'\"#c\"  # --xla_d",
    "export LIBTPU_INIT_ARGS=--xla_a\nunset LIBTPU_INIT_ARGS",
    "LIBTPU_INIT_ARGS=--xla_a",
])
def test_flags_are_those_that_bash_would_export(podsim, lines):
    exported = subprocess.run([shutil.which("bash"), "-c", f"{lines}\n/usr/bin/printenv LIBTPU_INIT_ARGS"], env={},
                              capture_output=True, text=True).stdout
    told = [notice["text"] for notice in podsim.summary(scenario(f"{lines}\n{TRAIN} {KEYS}"))["notices"]
            if notice["code"] == "ignored_flag"]
    assert "".join(told).partition(": ")[2] == ", ".join(sorted({flag.partition("=")[0] for flag in exported.split()}))


@pytest.mark.parametrize("prefix", ["LIBTPU_INIT_ARGS={} ", "env A=b LIBTPU_INIT_ARGS={} ",
                                    "docker run -e LIBTPU_INIT_ARGS={} image "])
def test_flags_may_stand_before_the_command(podsim, prefix):
    flag = "--xla_tpu_scoped_vmem_limit_kib=65536"
    assert flag in resolved(podsim, f"{prefix.format(flag)}{TRAIN} {KEYS}")


@pytest.mark.parametrize("command, line, words", [
    (f"{TRAIN} {KEYS} \\\n steps=$(touch ran)", 2, "runs nothing"),
    (f"\n{TRAIN} per_device_batch_size=$BATCH", 2, "$BATCH"),
    (f"{TRAIN} {KEYS} $MORE", 1, "$MORE"),
    (f"if true; then B=1; else B=2; fi\n{TRAIN} per_device_batch_size=$B", 2, "$B"),
    (f"B=1\n[ -n x ] && B=2\n{TRAIN} per_device_batch_size=$B", 3, "$B"),
    (f"B=1\ngrep -q x f && B=2\n{TRAIN} per_device_batch_size=$B", 3, "$B"),
    (f"B=1\nread -r B\n{TRAIN} per_device_batch_size=$B", 3, "$B"),
    (f"B=1\nif true; then unset B; fi\n{TRAIN} per_device_batch_size=$B", 3, "$B"),
    (f"{TRAIN} {KEYS} gradient_accumulation_steps=0", 1, "`gradient_accumulation_steps` is 0"),
    (f"for B in 1 2; do\n{TRAIN} per_device_batch_size=$B\ndone", 2, "$B"),
    (f'export LIBTPU_INIT_ARGS="$FLAGS"\n{TRAIN} {KEYS}', 1, "$FLAGS"),
    (f"{TRAIN} model_name=qwen3-0.6b\n  per_device_batch_size=2", 2, "backslash"),
    (f"{TRAIN} \\\n # a comment\n lora.lora_rank=2", 3, "backslash"),
    (f"{TRAIN} {KEYS}\n{TRAIN} {KEYS}", 2, "second"),
    (f"{TRAIN} steps = 5", 1, "key=value"),
    (f"A='\nremat_policy=fulll'\n{TRAIN} $A", 2, "full"),
    (f"export LIBTPU_INIT_ARGS=--xla_tpu_dvfs_p_state=9\n{TRAIN}", 1, "0 to 7"),
    (f'{TRAIN}\necho "a', 2, "never closed"),
    ("python3 -m maxtext.inference.decode base.yml", 1, "cannot model"),
    ("python3 -m maxtext.trainers.pre_train.train mine.yml", 1, "cannot read"),
    ("echo hello", 1, "neither MaxText"),
    ("A=abcdefgh\n" + "A=$A$A;" * 40, 2, "expand to more"),
    ("echo " + "${A:-" * 500, 1, "too deeply"),
])
def test_what_cannot_be_known_is_refused_with_its_line(podsim, command, line, words):
    podsim.write("run.sh", command)
    podsim.write("s.yaml", {"system": {"slice": "v6e-4"}, "workload": {"launch": {"path": "run.sh"}}})
    refusal = podsim("run", "s.yaml", "--no-timeline", status=2).stderr
    assert refusal.startswith(f"run.sh:{line}:") and words in refusal
    assert not (podsim.folder / "ran").exists()


def test_a_secret_in_a_command_reaches_no_output(podsim):
    command = f"export HF_TOKEN={SECRET}\n{TRAIN} {KEYS} hf_access_token={SECRET} my_key={SECRET}"
    podsim.write("s.yaml", scenario(command))
    varied = f"workload.launch.command=[{TRAIN} {KEYS} hf_access_token={SECRET}, {TRAIN} {SECRET}]"
    printed = [
        podsim(*words)
        for words in [
            ("run", "s.yaml", "-o", "t.h5", "--json"),
            ("check", "s.yaml"),
            ("convert", "s.yaml", "--to", "launch", "-o", "out.sh"),
            ("sweep", "s.yaml", "--vary", "system.slice=v6e-4,v6e-8", "-o", "a"),
            ("report", "a", "--html", "a.html"),
            ("sweep", "s.yaml", "--vary", varied, "-o", "b"),
            ("plan", "s.yaml", "-o", "best.yaml"),
        ]
    ]
    assert not any(SECRET in done.stdout + done.stderr for done in printed)
    assert [
        path.name for path in podsim.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ] == ["s.yaml"]


def test_a_sweep_of_another_command_is_not_resumed(podsim):
    tables = []
    for batch in [1, 2]:
        podsim.write("s.yaml", scenario(f"{TRAIN} {KEYS} per_device_batch_size={batch}"))
        podsim("sweep", "s.yaml", "--vary", "system.slice=v6e-4", "-o", "out")
        tables.append((podsim.folder / "out" / "results.csv").read_text())
    assert tables[0] != tables[1]


def test_jobs_share_one_set_of_flags(podsim):
    def jobs(*flags):
        commands = [f"LIBTPU_INIT_ARGS=--xla_tpu_scoped_vmem_limit_kib={kib} {TRAIN} {KEYS}" for kib in flags]
        own = [{"slices": [index], "workload": {"launch": {"command": text}}} for index, text in enumerate(commands)]
        return podsim.write("s.yaml", {"system": {"slice": "v6e-4", "slices": 2}, "workload": {"jobs": own}})

    assert "limit_kib=65536" in podsim("check", jobs(65536, 65536)).stdout
    assert "one set of flags" in podsim("check", jobs(65536, 32768), status=2).stderr


@pytest.mark.parametrize("command, words", [
    (f"export M_PER_DEVICE_BATCH_SIZE=4\n{TRAIN} {KEYS}", "both as a variable and as a key"),
    (f"{TRAIN} {KEYS} scan_layer=false", "did you mean `scan_layers`"),
    (f"xpk workload create --tpu-type=v5p-8 --command '{TRAIN} {KEYS}'", "overrides what the command asks for"),
])
def test_a_command_that_would_run_otherwise_is_warned_of(podsim, command, words):
    assert words in " ".join(podsim.summary(scenario(command))["warnings"])


def test_the_launcher_gives_the_slices_and_a_batch_is_rounded_down(podsim):
    got = podsim.summary(
        scenario(f"xpk workload create --num-slices 2 --command '{TRAIN} {KEYS} per_device_batch_size=1.1'")
    )
    assert got["slices"] == 2 and got["tokens_per_s"] * got["time_s"] == pytest.approx(8 * 512)


def test_only_maxtexts_own_base_yml_has_its_default_rules(podsim):
    def peak(name):
        podsim.write(name, "model_name: qwen3-0.6b\nlogical_axis_rules: [[activation_batch, [data, fsdp]]]")
        return podsim.summary(scenario(TRAIN.replace("base.yml", name)))["hbm_peak_bytes"]

    assert peak("my_base.yml") == peak("mine.yml")
