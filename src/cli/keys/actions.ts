import { createSecurityModule } from '../../app/open-security.ts'
import { getCurrentActor, openStore } from '../../app/open-store.ts'
import { type Config, loadConfig } from '../../config/load-config.ts'
import { resolveEntryProfile } from '../../config/resolve-profile.ts'
import { keyNamePattern } from '../../config/security-schema.ts'
import { deleteKey, formatKeyRecordName, listKeys, saveKey } from '../../payment-security/key-store.ts'
import { systemClock } from '../../runtime/clock.ts'
import { silentLogger } from '../../runtime/logger.ts'
import { systemNetwork } from '../../runtime/network.ts'
import type { KeyAttributes, KeyHandle, KeySource } from '../../security-module/security-module.ts'
import type { Store } from '../../store/store.ts'
import { openOperatorContext } from '../admin/context.ts'
import type { ConfigOptions } from '../options.ts'
import { formatTable, printResult } from '../output.ts'
import { parseComponent, readSecretLines, removeSeparators } from './key-input.ts'

interface ImportOptions extends ConfigOptions, KeyAttributes {
  kek?: string
  lmk?: boolean
  kcv?: string
  terminal?: boolean
  replace?: boolean
}

export async function importKeyCommand(name: string, options: ImportOptions): Promise<void> {
  assertKeyName(name)
  const { usage, algorithm, terminal: isTerminalKey } = options
  const config = loadConfig(options.config)
  // Creates the store if there is none, since a daemon that needs keys cannot start first.
  await using opened = await openStore(config)
  const { store, keyring } = opened
  await using cleanup = new AsyncDisposableStack()
  const module = createSecurityModule(config, keyring, {
    clock: systemClock,
    network: systemNetwork,
    log: silentLogger,
  })
  cleanup.defer(() => module.close())
  const source = await readKeySource(store, options)
  const handle = await module.importKey({ usage, algorithm, isTerminalKey }, source).finally(() => {
    if (source.type === 'components') for (const component of source.components) component.fill(0)
  })
  const assertReplaceable = (current: KeyHandle): void => {
    if (current.usage !== usage || current.algorithm !== algorithm)
      throw new Error(
        `key "${name}" exists with usage ${current.usage} and algorithm ${current.algorithm}; delete it first`,
      )
    if (!options.replace)
      throw new Error(`key "${name}" exists, with KCV ${current.kcv}; add --replace to replace it`)
  }
  await saveKey(store, { actor: getCurrentActor(), action: 'key import', name, handle, assertReplaceable })
  printResult(options.json, { name, kcv: handle.kcv }, () => [`Imported ${name}, with KCV ${handle.kcv}.`])
}

export async function listKeysCommand(options: ConfigOptions): Promise<void> {
  await using context = await openOperatorContext(options)
  const keys = (await listKeys(context.store)).map(({ name, terminal, current, changedAtMs }) => {
    const { usage, algorithm, kcv, moduleType: module } = current
    return { name, usage, algorithm, kcv, module, changedAt: new Date(changedAtMs).toISOString(), terminal }
  })
  printResult(options.json, keys, () =>
    keys.length === 0
      ? ['No keys. "key import" adds one.']
      : formatTable(
          ['NAME', 'USAGE', 'ALGORITHM', 'KCV', 'MODULE', 'CHANGED', 'TERMINAL'],
          keys.map((key) => Object.values(key).map((value) => value ?? '')),
        ),
  )
}

export async function deleteKeyCommand(
  name: string,
  options: ConfigOptions & { force?: boolean },
): Promise<void> {
  assertKeyName(name)
  await using context = await openOperatorContext(options)
  const setting = options.force ? undefined : findSettingWithKey(context.config, name)
  if (setting !== undefined)
    throw new Error(
      `${setting} uses key "${name}", and its payments and reversals would stop; add --force to delete it`,
    )
  const deletedCount = await deleteKey(context.store, name, context.actor)
  if (deletedCount === 0) throw createMissingKeyError(name)
  printResult(options.json, { name, deletedCount }, () => [`Deleted ${name}.`])
}

/** The error omits `name`, which may be a key that was given as an argument. */
function assertKeyName(name: string): void {
  if (new RegExp(keyNamePattern).test(name)) return
  throw new Error('a key name has 1 to 40 letters, digits, ".", "_" or "-", and no run of 16 hex digits')
}

const createMissingKeyError = (name: string): Error => new Error(`there is no key "${name}"; see "key list"`)

async function readKeySource(store: Store, { kek: kekName, lmk, kcv }: ImportOptions): Promise<KeySource> {
  if (kekName !== undefined) assertKeyName(kekName)
  const kek = kekName && (await store.queries.findRecord(formatKeyRecordName(kekName)))?.value.current
  if (kekName && !kek) throw createMissingKeyError(kekName)
  const lines = await readSecretLines()
  if (!kek && !lmk) return { type: 'components', components: lines.map(parseComponent), kcv }
  const [line = ''] = lines
  if (lines.length > 1)
    throw new Error(`an encrypted key is one line, but standard input has ${lines.length}`)
  // A TR-31 header always has a character that is not a hex digit, such as its exportability or mode of use.
  if (kek && /^[A-D]\d{4}/.test(line) && /[^\dA-Fa-f\s:-]/.test(line))
    return { type: 'tr31', kek, keyBlock: line, kcv }
  if (kcv === undefined) throw new Error('an encrypted key that is not a TR-31 key block needs --kcv')
  return kek
    ? { type: 'ecb', kek, encryptedKey: removeSeparators(line), kcv }
    : { type: 'lmk', encryptedKey: line, kcv }
}

function findSettingWithKey(config: Config, name: string): string | undefined {
  for (const listKey of ['issuers', 'acquirers'] as const) {
    for (const [index, entry] of (config[listKey] ?? []).entries()) {
      const key = `${listKey}[${index}]`
      const { mac, pin, keyExchange } = resolveEntryProfile(config, key, entry).values
      if ([mac?.key, pin?.key, keyExchange?.kek].includes(name)) return key
    }
  }
  return undefined
}
