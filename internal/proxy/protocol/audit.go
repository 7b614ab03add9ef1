package protocol

import (
	"encoding/json"
	"slices"
	"strings"
)

// IsBulkAudit reports whether a body is the audit that npm and later yarns send: the versions of each package.
func IsBulkAudit(body []byte) bool {
	var versions map[string][]string
	return json.Unmarshal(body, &versions) == nil
}

var treeAuditKeys = strings.Fields("name version requires dependencies dev install remove metadata integrity")

// IsTreeAudit reports whether a body is the older audit that pnpm and the first yarn send, and npm where a registry
// lacks the newer: a project's tree of packages.
// Names of packages may differ in letter case alone, so this does not use [ParseObject].
func IsTreeAudit(body []byte) bool {
	var tree Object
	if json.Unmarshal(body, &tree) != nil || (tree.Object("dependencies") == nil && tree.Object("requires") == nil) {
		return false
	}
	for key := range tree {
		if !slices.Contains(treeAuditKeys, key) {
			return false
		}
	}
	return true
}
