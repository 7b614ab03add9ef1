package rules

import "github.com/efr-dev/efr/internal/safepath"

// Disk is [safepath.Disk].
type Disk = safepath.Disk

// Found is [safepath.Found].
type Found = safepath.Found

// Link is [safepath.Link].
type Link = safepath.Link
