import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** Returns the path of an empty directory that is deleted when `t` ends. */
export function createTemporaryDirectory(t) {
  const directory = mkdtempSync(join(tmpdir(), 'autorizador-test-'))
  t.teardown(() => rmSync(directory, { recursive: true, force: true }))
  return directory
}
