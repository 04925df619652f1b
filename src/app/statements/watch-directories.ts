import { mkdirSync } from 'node:fs'
import { writeRecords } from '../../admin/record-batches.ts'
import { type Config, withConfigKey } from '../../config/load-config.ts'
import { resolveStatementIssuers } from '../../config/resolve-statements.ts'
import type { Gateway } from '../../gateway/gateway.ts'
import { type Logger, withRateLimit } from '../../runtime/logger.ts'
import { startPeriodicTask } from '../../runtime/periodic-task.ts'
import { serializeError } from '../../runtime/serialize-error.ts'
import { recordTypes } from '../../store/record-types.ts'
import { DirectoryWatcher } from './directory-watcher.ts'

/** Polling, unlike file events, also works on a network file system. */
const pollIntervalMs = 1000

/**
 * Creates each issuer's `statement.directory`, or throws a configuration error. Returns the function that starts
 * watching them.
 */
export function prepareStatementWatchers(
  config: Config,
  { store, clock }: Pick<Gateway, 'store' | 'clock'>,
  log: Logger,
): () => AsyncDisposable {
  const issuers = resolveStatementIssuers(config)
  for (const [index, { directory }] of issuers.entries()) {
    if (directory)
      withConfigKey(config, `issuers[${index}].statement.directory`, () =>
        mkdirSync(directory, { recursive: true }),
      )
  }
  return () => {
    const abortController = new AbortController()
    const options = { config, store, clock, log, signal: abortController.signal }
    const errorLog = withRateLimit(log, clock)
    const onError = (error: unknown): void =>
      errorLog.error(serializeError(error), 'statement watcher failed')
    const tasks = issuers.flatMap((issuer) => {
      if (!issuer.directory) return []
      const watcher = new DirectoryWatcher(options, issuer, issuer.directory)
      return startPeriodicTask(clock, pollIntervalMs, () => watcher.pollDirectory(), onError)
    })
    const unwatched = issuers.filter(({ directory }) => !directory)
    const removal = writeRecords(
      store,
      unwatched.map(({ name }) => ({ name: recordTypes.statementWatch.formatName(name), value: undefined })),
    ).catch(onError)
    return {
      async [Symbol.asyncDispose]() {
        abortController.abort()
        await Promise.all([removal, ...tasks.map((task) => task.stop())])
      },
    }
  }
}
