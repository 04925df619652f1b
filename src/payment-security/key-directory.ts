import type { Message } from '../iso/message.ts'
import { readTerminalId } from '../profiles/security-fields.ts'
import type { Clock } from '../runtime/clock.ts'
import { type PeriodicTask, startPeriodicTask } from '../runtime/periodic-task.ts'
import { ModuleUnavailableError } from '../security-module/errors.ts'
import type { KeyHandle, SecurityModule } from '../security-module/security-module.ts'
import { recordTypes } from '../store/record-types.ts'
import type { PaymentKey } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'
import { findValidPreviousKey, formatKeyRecordName } from './key-store.ts'
import type { KeyReference } from './settings.ts'

type ValidKeys = [current: KeyHandle, ...previous: KeyHandle[]]

const pollMs = 200

/** `CLIENT/TERMINAL_ID`, if the terminal that sent `message` may have a key of its own. */
export function identifyTerminal({ terminalOwner }: KeyReference, message: Message): string | undefined {
  const terminalId = terminalOwner === undefined ? undefined : readTerminalId(message)
  return terminalId && `${terminalOwner}/${encodeURIComponent(terminalId)}`
}

/** One node's copy of the named keys. Terminals' keys are many, so each is read from the store when it is needed. */
export class KeyDirectory {
  readonly #store: Store
  readonly #module: SecurityModule
  #revision = 0
  #keysByName = new Map<string, PaymentKey>()

  constructor(store: Store, module: SecurityModule) {
    this.#store = store
    this.#module = module
  }

  async refresh(): Promise<void> {
    const { queries } = this.#store
    const revision = (await queries.findRecord(recordTypes.paymentKeysRevision.name))?.value ?? 0
    if (revision <= this.#revision) return
    const records = await queries.listRecords(recordTypes.paymentKey.prefix)
    // A concurrent refresh may have loaded a later revision.
    if (revision <= this.#revision) return
    const replacedKeys = this.#keysByName
    this.#keysByName = new Map(records.map(({ value }) => [value.name, value]))
    this.#revision = revision
    for (const { name, current, previous } of replacedKeys.values()) {
      if (this.findKey(name)?.current.token === current.token) continue
      this.#module.releaseKey(current)
      if (previous) this.#module.releaseKey(previous)
    }
  }

  /** While the store is unavailable, the loaded keys stay in use. */
  startPolling(clock: Clock): PeriodicTask {
    return startPeriodicTask(
      clock,
      pollMs,
      () => this.refresh(),
      () => {},
    )
  }

  findKey(name: string): PaymentKey | undefined {
    return this.#keysByName.get(name)
  }

  /** Throws ModuleUnavailableError, since the key may yet be imported or exchanged. */
  requireCurrentKey(name: string): KeyHandle {
    const key = this.findKey(name)
    if (key === undefined) throw createMissingKeyError(name)
    return key.current
  }

  /**
   * The keys that the sender of `message` may have used: the current one, then the previous one while it is valid.
   * Only a terminal's own key is read asynchronously.
   */
  listValidKeys(reference: KeyReference, message: Message): ValidKeys | Promise<ValidKeys> {
    const terminal = identifyTerminal(reference, message)
    if (!terminal) return this.#selectValidKeys(reference, undefined)
    return this.#store.queries
      .findRecord(formatKeyRecordName(reference.key, terminal))
      .then((record) => this.#selectValidKeys(reference, record?.value))
  }

  #selectValidKeys(reference: KeyReference, terminalKey: PaymentKey | undefined): ValidKeys {
    const key = terminalKey ?? this.findKey(reference.key)
    if (key === undefined) throw createMissingKeyError(reference.key)
    const previous = key.previous && findValidPreviousKey(key, this.#store.nowMs())
    return previous ? [key.current, previous] : [key.current]
  }
}

const createMissingKeyError = (name: string): Error =>
  new ModuleUnavailableError(`key "${name}" is not in the store; run "key import ${name}"`)
