package plan

import (
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// invocationPair holds an action's arguments, as if they were those of a new resource.
func invocationPair(i tfjson.ActionInvocation) pair {
	return pair{after: i.ConfigValues, unknown: i.ConfigUnknown, isSensitive: i.ConfigSensitive}
}

// invocation lists an `action` block that the apply will run.
func (d *differ) invocation(i tfjson.ActionInvocation) Resource {
	r := Resource{Address: d.address(i.Address), Type: d.name(i.Type), Action: Invoke, Reason: "-invoke names it", Diff: d.diff("", invocationPair(i))}
	if trigger := i.LifecycleActionTrigger; trigger != nil {
		event := strings.ToLower(strings.NewReplacer("Before", "before_", "After", "after_").Replace(trigger.ActionTriggerEvent))
		r.Reason = fmt.Sprintf("%s triggers it on %s", d.address(trigger.TriggeringResourceAddress), d.name(event))
	}
	return r
}
