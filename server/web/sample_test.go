package web

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/phase"
	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/store"
)

const (
	sampleInit = `Initializing the backend...
Initializing provider plugins...
- Reusing previous version of hashicorp/aws from the dependency lock file

Terraform has been successfully initialized!
`
	samplePlanOutput = `Terraform will perform the following actions:

  # aws_db_instance.main must be replaced
-/+ resource "aws_db_instance" "main" {
      ~ engine_version = "15.4" -> "16.2" # forces replacement
      ~ password       = "[masked:TF_VAR_db_password]"
      + storage_type   = "gp3"
      - iops           = 3000 -> null
        # (41 unchanged attributes hidden)
    }

Plan: 5 to add, 2 to change, 2 to destroy.
`
	sampleLint = "\x1b[1;33mWarning:\x1b[0m variable \"region\" is \x1b[4munused\x1b[0m\n\x1b[42m PASS \x1b[0m 14 checks, \x1b[38;5;245m2 skipped\x1b[0m " + markup + "\n"
)

func samplePlan() *plan.Plan {
	resource := func(action plan.Action, address, reason, needs string, attributes ...plan.Attribute) plan.Resource {
		kind, _, _ := strings.Cut(address, ".")
		return plan.Resource{Address: address, Type: kind, Action: action, Reason: reason, DependsOn: strings.Fields(needs), Diff: plan.Diff{Attributes: attributes}}
	}
	id, policy := plan.Attribute{Path: "id", Unknown: true}, "\"{\n  \"Effect\": \"Allow\",\n  \"Action\": [%s]\n}\""
	return &plan.Plan{
		Counts: plan.Counts{Destroy: 1, Replace: 1, Change: 2, Add: 4},
		Resources: []plan.Resource{
			resource(plan.Destroy, "aws_s3_bucket.old_backups", "it is not in the configuration", "", plan.Attribute{Path: "bucket", Before: `"acme-backups"`}),
			resource(plan.Replace, "aws_db_instance.main", "the provider cannot change it in place", "aws_subnet.private[0] aws_kms_key.data",
				plan.Attribute{Path: "engine_version", Before: `"15.4"`, After: `"16.2"`, ForcesReplacement: true},
				plan.Attribute{Path: "id", Before: `"db-7QX2"`, Unknown: true}, plan.Attribute{Path: "iops", Before: "3000"},
				plan.Attribute{Path: "password", Sensitive: true}, plan.Attribute{Path: "storage_type", After: `"gp3"`}),
			resource(plan.Change, "aws_iam_policy.reader", "", "aws_kms_key.data",
				plan.Attribute{Path: "policy", Before: fmt.Sprintf(policy, `"kms:Decrypt"`), After: fmt.Sprintf(policy, `"kms:*"`)}),
			resource(plan.Change, "aws_route53_record.database", "", "aws_db_instance.main", plan.Attribute{Path: "ttl", Before: "300", After: "60"}),
			resource(plan.Add, "aws_kms_key.data", "", "", id),
			resource(plan.Add, "aws_subnet.private[0]", "", "", id),
			resource(plan.Add, "aws_subnet.private[1]", "", "", id),
			resource(plan.Add, fmt.Sprintf("aws_ssm_parameter.note[%q]", markup), "", "aws_db_instance.main", plan.Attribute{Path: markup, After: markup}),
		},
		Outputs: []plan.Output{{Name: "endpoint", Action: plan.Change, Diff: plan.Diff{Attributes: []plan.Attribute{{Path: "endpoint", Before: `"db:5432"`, Unknown: true}}}}},
	}
}

func sampleSteps() []store.Step {
	step := func(stage string, number int, kind string, milliseconds time.Duration, offset int, set ...store.Setting) store.Step {
		return store.Step{Stage: stage, Number: number, Kind: kind, State: store.JobSucceeded, StartedAt: time.Now(), Took: milliseconds * time.Millisecond, Offset: int64(offset), Set: set}
	}
	return []store.Step{
		step("setup", 1, "env", 12, 0, store.Setting{Name: "TF_VAR_team", From: "a command"}),
		step("setup", 2, "secrets", 640, 0, store.Setting{Name: "TF_VAR_db_password", From: "kv-payments"}, store.Setting{Name: "TF_VAR_api_key", From: "kv-payments"}),
		step("plan", 1, "init", 4200, 0), step("plan", 2, "plan", 8100, len(sampleInit)), step("plan", 3, "run", 900, len(sampleInit+samplePlanOutput)),
	}
}

// sample holds the routes of a busy server's jobs.
type sample struct {
	planned, failed, running string
	command                  int64
}

func (f *fixture) fill() (s sample) {
	ctx := f.t.Context()
	for i := range 2 * rowsPerPage {
		j := newJob("acme/"+[]string{"network", "search", "billing"}[i%3], 100+i, []string{"prod", "staging", "envs/eu-west-1", "."}[i%4])
		j.Summary, j.StartedAt = "Plan: 2 to add, 1 to change, 0 to destroy.", j.StartedAt.Add(time.Duration(i-60)*time.Hour)
		switch j.FinishedAt = j.StartedAt.Add(time.Duration(i*3) * time.Second); i % 9 {
		case 1, 4:
			j.Verb, j.Summary = "apply", "Apply complete! Resources: 2 added, 1 changed, 0 destroyed."
		case 2, 3, 5:
			j.State, j.Summary = map[int]store.JobState{2: store.JobBlocked, 3: store.JobSuperseded, 5: store.JobCancelled}[i%9], ""
		}
		check(f.t, f.SaveJob(ctx, j))
	}

	j := newJob("acme/payments", 41, "staging")
	j.State, j.Error, j.Branch, j.Steps = store.JobFailed, "exit status 1", markup, sampleSteps()[:4]
	j.Steps[3].State, j.Steps[3].Notes = store.JobFailed, []string{"Steps run in a sandbox, and write only to the checkout, `$TMPDIR` and `$HOME`."}
	s.failed = f.save(j, sampleInit+"\nError: Reference to undeclared input variable\n\n  on main.tf line 12:\n  12:   size = var.size\n", nil)

	j = newJob("acme/payments", 42, "prod")
	j.Summary, j.Steps = "Plan: 5 to add, 2 to change, 2 to destroy.", sampleSteps()
	j.Phases = phase.List{{Name: phase.Queue, Took: 2 * time.Second}, {Name: phase.Checks, Took: 310 * time.Millisecond}, {Name: phase.Fetch, Took: 140 * time.Millisecond}}
	j.Steps[0].StartedAt = j.StartedAt
	s.planned = f.save(j, sampleInit+samplePlanOutput+sampleLint, samplePlan())

	s.command = f.enqueue(pullOf("acme/search", 7), "apply")
	f.enqueue(pullOf("acme/search", 7), "plan")
	f.work(1)
	j = newJob("acme/search", 7, "prod")
	j.Verb, j.Command, j.State, j.StartedAt, j.FinishedAt, j.Steps = "apply", s.command, store.JobRunning, time.Now(), time.Time{}, sampleSteps()[:3]
	j.Steps[2].State = store.JobRunning
	s.running = f.save(j, "Initializing the backend...\n", nil)

	for _, number := range []int{42, 44, 45} {
		f.claim(pullOf("acme/payments", number), key("prod"))
	}
	f.claim(pullOf("acme/search", 7), config.Key{Dir: "envs/eu-west-1", Workspace: "blue", Name: "search-eu"})
	run := store.SecretRead{User: "author", Team: "payments", Repo: "git.example.com/acme/payments", Pull: 42, Commit: j.Commit, Project: "prod/default", Stage: "plan", Job: path.Base(s.planned)}
	token, read, set, apply := run, run, run, run
	token.Kind, token.Service, token.Role, token.Audience = store.TokenIssued, "aws", "arn:aws:iam::111122223333:role/payments-plan", "sts.amazonaws.com"
	token.Subject, token.TokenID, token.Expires = "repo:git.example.com/acme/payments:stage:plan", "LKW3ZQ5GXN2T7HB4YRMA6VCDEF", time.Now().Add(time.Hour)
	read.Service, read.Vault, read.Name, read.Version = "azure-keyvault", "kv-payments", "db-password", "4387e9f3d6e14c459867679a90fd0f79"
	set.Kind, set.Vault, set.Name = store.MultienvRead, "prod/"+markup+".env", "TF_VAR_region"
	apply.Kind, apply.User, apply.Stage, apply.Name = store.ApplyBegun, "approver", "apply", "apply"
	check(f.t, f.RecordReads(ctx, []store.SecretRead{token, read, set, apply}))
	return s
}
