import assert from 'node:assert'
import { type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads'
import type { Database } from 'better-sqlite3'
import type { CommitOutcome, Rows } from '../driver.ts'
import { assertFilesUnchanged, type FileIds, readFileIds } from './file-guard.ts'
import { openDatabase } from './schema.ts'
import { tasks } from './thread-tasks.ts'

// Commits and checkpoints block on the disk, so they run on worker threads while the event loop serves requests.

/** For so few rows on so fast a disk, waking a thread and waiting for it costs as much as the commit. */
const inlineCommit = { maxRowCount: 1, maxDurationMs: 1 }

type TaskName = keyof typeof tasks
type Task<Name extends TaskName> = ReturnType<(typeof tasks)[Name]>

interface StoreFiles {
  path: string
  fileIds: FileIds
}

/** Structured cloning drops an error's `code`, so only the code is sent. */
type TaskResponse = { result: unknown } | { code: string | undefined }

/** Runs one task on its own connection. The worker starts on first use, and restarts after a crash. */
class Thread<Name extends TaskName> {
  readonly #taskData: { task: Name } & StoreFiles
  readonly #callbacks: ((response: TaskResponse) => void)[] = []
  #worker: Worker | undefined
  #isClosed = false

  constructor(task: Name, files: StoreFiles) {
    this.#taskData = { task, ...files }
  }

  get isBusy(): boolean {
    return this.#callbacks.length > 0
  }

  async run(input: Parameters<Task<Name>>[0]): Promise<ReturnType<Task<Name>>> {
    assert(!this.#isClosed, 'the store is closed')
    this.#worker ??= this.#startWorker()
    this.#worker.postMessage(input)
    const response = await new Promise<TaskResponse>((resolve) => this.#callbacks.push(resolve))
    if ('result' in response) return response.result as ReturnType<Task<Name>>
    throw Object.assign(new Error(`the ${this.#taskData.task} failed`), response)
  }

  async close(): Promise<void> {
    this.#isClosed = true
    const worker = this.#worker
    worker?.postMessage('close')
    if (worker) await new Promise((resolve) => worker.once('exit', resolve))
  }

  #startWorker(): Worker {
    let code = 'its thread ended'
    return new Worker(new URL(import.meta.url), {
      workerData: { taskData: this.#taskData },
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    })
      .on('message', (response: TaskResponse) => this.#callbacks.shift()?.(response))
      .on('error', (error: { code?: string }) => {
        code = error.code ?? code
      })
      .on('exit', () => {
        this.#worker = undefined
        for (const callback of this.#callbacks.splice(0)) callback({ code })
      })
  }
}

export class WriterThreads {
  readonly #commitThread: Thread<'commit'>
  readonly #checkpointThread: Thread<'checkpoint'>
  readonly #queryThread: Thread<'query'>
  readonly #commitInline: Task<'commit'>
  /** The first commit starts its thread, so that no payment waits for that. */
  #lastCommitDurationMs = Number.POSITIVE_INFINITY

  /** `database` is the main thread's connection to `path`. */
  constructor(path: string, database: Database) {
    const files = { path, fileIds: readFileIds(path) }
    this.#commitInline = tasks.commit(database, files.fileIds)
    this.#commitThread = new Thread('commit', files)
    this.#checkpointThread = new Thread('checkpoint', files)
    this.#queryThread = new Thread('query', files)
  }

  async commit(rows: Rows): Promise<CommitOutcome> {
    const isInline =
      rows.operations.length + rows.records.length <= inlineCommit.maxRowCount &&
      this.#lastCommitDurationMs <= inlineCommit.maxDurationMs
    const { outcome, isWalLong, durationMs } = isInline
      ? this.#commitInline(rows)
      : await this.#commitThread.run(rows)
    this.#lastCommitDurationMs = durationMs
    // A checkpoint that fails loses nothing, and the next commit starts another.
    if (isWalLong && !this.#checkpointThread.isBusy) this.#checkpointThread.run(undefined).catch(() => {})
    return outcome
  }

  query(sql: string, parameters: readonly unknown[]): Promise<unknown[]> {
    return this.#queryThread.run({ sql, parameters })
  }

  async close(): Promise<void> {
    await Promise.all([this.#queryThread.close(), this.#commitThread.close(), this.#checkpointThread.close()])
  }
}

function runWorker({ task, path, fileIds }: { task: TaskName } & StoreFiles, port: MessagePort): void {
  // Opening a deleted store would create an empty one.
  assertFilesUnchanged(fileIds)
  const database = openDatabase(path)
  database.pragma('busy_timeout = 0')
  const run = tasks[task](database, fileIds)
  port.on('message', (input) => {
    if (input === 'close') {
      database.close()
      port.close()
      return
    }
    try {
      port.postMessage({ result: run(input as never) })
    } catch (error) {
      port.postMessage({ code: (error as { code?: string }).code })
    }
  })
}

if (parentPort !== null && workerData?.taskData !== undefined) runWorker(workerData.taskData, parentPort)
