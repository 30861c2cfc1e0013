package filter

import "strings"

// clutter is what lies among people's files but is never a document.
//
// A form is a name with at most one *, and matches in any letter case. A final
// slash limits it to folders. Where two kinds match a name, the first gives the reason.
// The forms go into a stored fingerprint, so an edit of them costs every source a full pass.
var clutter = []kind{
	{is: "it is a recycle bin", isIn: "it is in a recycle bin", forms: []string{
		"$RECYCLE.BIN/",                                 // Windows
		".Trash/", ".Trashes/", "Network Trash Folder/", // macOS
		".Trash-*/",                                       // Linux desktops
		".recycle/",                                       // Samba, TrueNAS
		"#recycle/",                                       // Synology, Asustor
		"@Recycle/", ".@Recycle/", "Network Recycle Bin/", // QNAP
	}},
	// Spelt in any other way, these are ordinary words.
	{is: "it is a recycle bin", isIn: "it is in a recycle bin", exactCase: true, forms: []string{
		"RECYCLER/", "RECYCLED/", // older Windows
		"trashbox/", // Buffalo
	}},
	{is: "it is a folder of snapshots", isIn: "it is in a snapshot", forms: []string{
		".snapshot/", "~snapshot/", "~snapsht/", // NetApp, Isilon
		".zfs/", ".snapshots/", ".snap/", // ZFS, Btrfs, Ceph
		"#snapshot/", "@sharesnap/", // Synology
		"@Recently-Snapshot/", // QNAP
		"@GMT-*/",             // Samba, Windows shadow copies
		"Backups.backupdb/",   // Time Machine
		".stversions/",        // Syncthing
	}},
	{is: "it is a system folder", isIn: "it is in a system folder", forms: []string{
		"System Volume Information/", "DfsrPrivate/", "FOUND.000/", // Windows
		"__MACOSX/", ".AppleDouble/", "TheVolumeSettingsFolder/", // macOS
		"lost+found/",
		"@eaDir/", "@tmp/", // Synology
		".@__thumb/", "@__thumb/", "@Transcode/", // QNAP
	}},
	{is: "it is a system file", forms: []string{
		"Thumbs.db", "ehthumbs.db", "ehthumbs_vista.db", "desktop.ini", "*:Zone.Identifier", // Windows
		"pagefile.sys", "hiberfil.sys", "swapfile.sys", "ntuser.dat*", "ntuser.ini",
		".DS_Store", "._*", "Icon\r", // macOS
		"*@SynoEAStream", "*@SynoResource", // Synology
	}},
	{is: "it is a lock file", forms: []string{
		"*.laccdb",        // Access
		".~lock.*#",       // LibreOffice
		".#*",             // Emacs
		"*.idlk",          // InDesign
		"*.dwl", "*.dwl2", // AutoCAD
	}},
	{is: "it is one of Office's lock files", isIn: "it is in a folder named like Office's lock files", forms: []string{"~$*", "~$*/"}},
	{is: "it is a temporary file", forms: []string{
		"*.tmp", "*.temp",
		"*.wbk", "*.xlk", // Office
		"*~", "#*#", "*.swp", "*.swo", "*___jb_tmp___", "*___jb_old___", // editors
		"*.crswap", // Chrome
	}},
	{is: "it is an unfinished transfer", isIn: "it is in an unfinished transfer", forms: []string{
		"*.crdownload", "*.opdownload", "*.part", "*.partial", "*.download/", // browsers, rclone
		"*.filepart", "*.!sync", // WinSCP, Resilio
	}},
	{is: "it is a version control system's own", isIn: "it is in a version control system's own folder", forms: []string{
		".git", ".git/", ".hg/", ".svn/",
	}},
	{is: "it is hidden: its name begins with a dot", isIn: "it is in a hidden folder, whose name begins with a dot", forms: []string{".*", ".*/"}},
}

// kind is some of the clutter, with the reasons given for it and for what lies in it.
type kind struct {
	is, isIn  string
	exactCase bool
	forms     []string
}

// kinds has a bit for each index in clutter.
type kinds uint32

// form is one of a kind's, taken apart.
type form struct {
	prefix, suffix          string
	wild, folder, exactCase bool
	kind                    kinds
}

// Each form is filed under the byte that a name must begin with or, failing
// that, end with. So most names are compared with one form or none.
var byFirstByte, byLastByte = indexClutter()

func indexClutter() (first, last *[256][]form) {
	first, last = new([256][]form), new([256][]form)
	for i, k := range clutter {
		for _, text := range k.forms {
			f := form{exactCase: k.exactCase, kind: 1 << i}
			text, f.folder = strings.CutSuffix(text, "/")
			f.prefix, f.suffix, f.wild = strings.Cut(text, "*")
			bucket := &first[caseless(text[0])]
			if f.prefix == "" {
				bucket = &last[caseless(text[len(text)-1])]
			}
			*bucket = append(*bucket, f)
		}
	}
	return first, last
}

// caseless is the same for both cases of an ASCII letter.
func caseless(b byte) byte { return b | 0x20 }

// kindsOf returns the kinds of clutter that a name belongs to.
func kindsOf(name string, folder bool) (found kinds) {
	// A key made from a relative path, Windows' included, has dots that hide nothing.
	for strings.HasPrefix(name, `.\`) || strings.HasPrefix(name, `..\`) {
		_, name, _ = strings.Cut(name, `\`)
	}
	if name == "" || name == "." || name == ".." {
		return 0
	}
	for _, forms := range [...][]form{byFirstByte[caseless(name[0])], byLastByte[caseless(name[len(name)-1])]} {
		for i := range forms {
			if f := &forms[i]; f.folder == folder && f.matches(name) {
				found |= f.kind
			}
		}
	}
	return found
}

func (f *form) matches(name string) bool {
	spare := len(name) - len(f.prefix) - len(f.suffix)
	if spare < 0 || (spare > 0 && !f.wild) {
		return false
	}
	prefix, suffix := name[:len(f.prefix)], name[len(name)-len(f.suffix):]
	if f.exactCase {
		return prefix == f.prefix && suffix == f.suffix
	}
	return strings.EqualFold(prefix, f.prefix) && strings.EqualFold(suffix, f.suffix)
}
