package folder

import "path/filepath"

// Path returns the local path that an address names. A relative one starts at dir.
func Path(address, dir string) (string, error) {
	path, err := pathOf(address)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Join(dir, path), nil
}
