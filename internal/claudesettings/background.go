package claudesettings

import "encoding/json"

// GoesOn reports whether the result of a call of Claude Code's says that its command still runs in the background.
func GoesOn(result json.RawMessage) bool {
	var task struct {
		OfBash    string `json:"backgroundTaskId"`
		OfMonitor string `json:"taskId"`
	}
	_ = json.Unmarshal(result, &task) // a result of another form names no task
	return task.OfBash != "" || task.OfMonitor != ""
}
