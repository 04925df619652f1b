import { beginRotation, finishRotation, rotateKeyFile } from '../../app/rotate-key-file.ts'
import { loadConfig } from '../../config/load-config.ts'
import type { ConfigOptions } from '../options.ts'
import { printResult } from '../output.ts'

export async function rotateKeyCommand(
  options: ConfigOptions & { to?: string; finish?: boolean },
): Promise<void> {
  const config = loadConfig(options.config)
  const { to, json } = options
  if (to !== undefined) {
    await beginRotation(config, to)
    return printResult(json, { keyFile: to, finished: false }, () => [
      `The key in ${to} now opens the store, and so does the old key.`,
      'Install the new key on every node, and then run "key rotate --finish".',
    ])
  }
  const files = options.finish ? undefined : await rotateKeyFile(config)
  if (files === undefined) await finishRotation(config)
  printResult(json, { ...files, finished: true }, () => [
    `Only the new master key${files ? `, in ${files.keyFile},` : ''} opens the store now. Back it up.`,
    `Earlier backups still need the old one${files ? `: move ${files.oldKeyFile} off this machine` : ''}.`,
    ...(files && config.postgres ? ['Copy the new key to every other node before it restarts.'] : []),
  ])
}
