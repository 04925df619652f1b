import { randomUUID } from 'node:crypto'
import { readdir, stat } from 'node:fs/promises'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { writeRecords } from '../../admin/record-batches.ts'
import type { Config } from '../../config/load-config.ts'
import type { StatementIssuerSettings } from '../../config/resolve-statements.ts'
import type { Clock } from '../../runtime/clock.ts'
import type { Logger } from '../../runtime/logger.ts'
import { startPeriodicTask } from '../../runtime/periodic-task.ts'
import { serializeError } from '../../runtime/serialize-error.ts'
import { recordTypes } from '../../store/record-types.ts'
import type { StatementWatch } from '../../store/statement-records.ts'
import type { Store } from '../../store/store.ts'
import { type JobResult, runStatementJob } from './worker.ts'

export interface WatcherOptions {
  readonly config: Config
  readonly store: Store
  readonly clock: Clock
  readonly log: Logger
  readonly signal: AbortSignal
}

/** A file is complete once its size and modification time have not changed for this long. */
const stableMs = 3000
const leaseMs = 30_000
const leaseRenewalMs = 2000
const failureRetryMs = 60_000
const maxVersionCount = 16
const maxReasonLength = 500
/** Hidden files, lock files, and the names that transfer programs give to incomplete files. */
const ignoredName = /^[.~]|\.(?:tmp|temp|part|partial|filepart|crdownload|done|ok|md5|sha256)$/i

/** Applies each complete file in an issuer's `statement.directory` once. */
export class DirectoryWatcher {
  readonly #options: WatcherOptions
  readonly #issuer: StatementIssuerSettings
  readonly #directory: string
  readonly #owner = randomUUID()
  readonly #files
  readonly #watchName
  /** By file name. `readyAtMs` is monotonic, and infinite once this version has been processed. */
  readonly #observed = new Map<string, { version: string; readyAtMs: number }>()
  /** The files whose rejection this host stored. They are tried again after a restart or a reload. */
  #rejectedNames: Set<string> | undefined

  constructor(options: WatcherOptions, issuer: StatementIssuerSettings, directory: string) {
    this.#options = options
    this.#issuer = issuer
    this.#directory = directory
    this.#files = recordTypes.statementFile.selectSegment(issuer.name)
    this.#watchName = recordTypes.statementWatch.formatName(issuer.name)
  }

  async pollDirectory(): Promise<void> {
    const { store, clock, signal } = this.#options
    this.#rejectedNames ??= await this.#registerWatch()
    const names = (await readdir(this.#directory)).filter((name) => !ignoredName.test(name)).sort()
    const currentNames = new Set(names)
    for (const name of this.#observed.keys()) if (!currentNames.has(name)) this.#observed.delete(name)
    for (const name of this.#rejectedNames.difference(currentNames)) {
      await writeRecords(store, [{ name: this.#files.formatName(name), value: undefined }])
      this.#rejectedNames.delete(name)
    }
    for (const name of names) {
      const stats = await stat(join(this.#directory, name)).catch(() => undefined)
      if (!stats?.isFile() || signal.aborted) continue
      const version = `${stats.size}/${stats.mtimeMs}`
      const observed = this.#observed.get(name)
      if (observed?.version !== version)
        this.#observed.set(name, { version, readyAtMs: clock.monotonicMs() + stableMs })
      else if (observed.readyAtMs <= clock.monotonicMs())
        observed.readyAtMs = clock.monotonicMs() + (await this.#processFile(name, version))
    }
  }

  /** Returns the names of the files that this host has rejected. */
  async #registerWatch(): Promise<Set<string>> {
    const { store } = this.#options
    const name = this.#watchName
    await store.transact({ records: [name] }, (rows, nowMs) => {
      const value = {
        sinceMs: nowMs,
        lease: null,
        ...rows.record(name)?.value,
        lateAfterMs: this.#issuer.lateAfterMs,
      }
      return { result: undefined, records: [{ name, value }] }
    })
    const records = await store.queries.listRecords(this.#files.prefix)
    const rejected = records.filter(({ value }) => value.rejection?.host === hostname())
    return new Set(rejected.map((record) => this.#files.parseId(record.name)))
  }

  /** Returns the delay before this version of the file is tried again. */
  async #processFile(file: string, version: string): Promise<number> {
    const { config, store, clock, log, signal } = this.#options
    const fileName = this.#files.formatName(file)
    const leaseResult = await store.transact({ records: [this.#watchName, fileName] }, (rows, nowMs) => {
      const isProcessed =
        rows.record(fileName)?.value.versions.includes(version) && !this.#rejectedNames?.has(file)
      if (isProcessed) return { result: 'processed' }
      const watch = rows.record(this.#watchName)?.value
      const lease = watch?.lease
      // A lease further ahead than `leaseMs` predates a backward clock step.
      const isLeased =
        lease && lease.owner !== this.#owner && Math.abs(lease.untilMs - nowMs - leaseMs / 2) <= leaseMs / 2
      if (watch === undefined || isLeased) return { result: 'busy' }
      return { result: 'acquired', records: [this.#createLeaseRecord(watch, file, 'Starting', nowMs)] }
    })
    if (leaseResult !== 'acquired') return leaseResult === 'busy' ? 0 : Infinity

    let progress = 'Starting'
    const renewal = startPeriodicTask(
      clock,
      leaseRenewalMs,
      () => this.#renewLease(file, progress),
      (error) => log.warn(serializeError(error), 'cannot renew the statement lease'),
    )
    const job = {
      config,
      issuer: this.#issuer,
      source: join(this.#directory, file),
      apply: true,
      actor: 'statement.directory',
    }
    const result = await runStatementJob(job, signal, (text) => {
      progress = text
    }).finally(() => renewal.stop())
    await this.#saveResult(file, version, signal.aborted && 'failure' in result ? undefined : result)
    return 'failure' in result ? failureRetryMs : Infinity
  }

  #createLeaseRecord(watch: StatementWatch, file: string, progress: string, nowMs: number) {
    const lease = { owner: this.#owner, untilMs: nowMs + leaseMs, file, progress }
    return { name: this.#watchName, value: { ...watch, lease } }
  }

  #renewLease(file: string, progress: string): Promise<void> {
    return this.#options.store.transact({ records: [this.#watchName] }, (rows, nowMs) => {
      const watch = rows.record(this.#watchName)?.value
      const isOwned = watch?.lease?.owner === this.#owner
      return {
        result: undefined,
        records: isOwned ? [this.#createLeaseRecord(watch, file, progress, nowMs)] : [],
      }
    })
  }

  /** Releases the lease. `result` is undefined if the daemon stopped the job. */
  async #saveResult(file: string, version: string, result: JobResult | undefined): Promise<void> {
    const { store, log } = this.#options
    const problem =
      result && ('summary' in result ? undefined : 'failure' in result ? result.failure : result.rejection)
    const reason = problem?.replace(/\s*\n\s*/g, ' ').slice(0, maxReasonLength)
    const name = this.#files.formatName(file)
    await store.transact({ records: [this.#watchName, name] }, (rows) => {
      const watch = rows.record(this.#watchName)?.value
      const versions = [...new Set(rows.record(name)?.value.versions).add(version)].slice(-maxVersionCount)
      const rejection = reason === undefined ? null : { host: hostname(), reason }
      const records = [
        ...(watch?.lease?.owner === this.#owner
          ? [{ name: this.#watchName, value: { ...watch, lease: null } }]
          : []),
        ...(result ? [{ name, value: { versions, rejection } }] : []),
      ]
      return { result: undefined, records }
    })
    const fields = { issuer: this.#issuer.name, file }
    if (result && 'summary' in result) {
      const { rows, differenceCount, reversals } = result.summary
      this.#rejectedNames?.delete(file)
      log.info({ ...fields, rows, differenceCount, ...reversals }, 'statement applied')
    } else if (result) {
      this.#rejectedNames?.add(file)
      log.error({ ...fields, problem: reason }, 'statement rejected')
    }
  }
}
