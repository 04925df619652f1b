import { type Command, InvalidArgumentError, Option } from 'commander'
import { addLimitOption, addStoreCommand, createIntegerParser } from '../options.ts'
import { addCaseCommands } from './case-commands.ts'
import { addWebhookCommands } from './webhook-commands.ts'

const loadActions = () => import('./actions.ts')

export function addAdminCommands(program: Command): void {
  addStoreCommand(
    program,
    'status',
    'show links, pending reversals and discrepancies; exit 1 if any needs attention',
  ).action(async (options) => (await loadActions()).printStatus(options))

  addStoreCommand(
    program.command('op').description('inspect an operation'),
    'show',
    'show the history of an operation, with card data masked',
  )
    .argument('<id>', "the operation's id, RRN, reference or idempotency key")
    .action(async (id, options) => (await loadActions()).showOperation(id, options))

  addReversalCommands(program.command('reversal').description('list, retry and resolve pending reversals'))
  addWebhookCommands(program)
  addReviewCommands(
    program.command('review').description('review excess advices and contradictory responses'),
  )

  addPeriodOptions(
    addStoreCommand(
      program,
      'reconcile',
      "compare an issuer's statement with the store; exit 1 if they differ, 2 if the file cannot be parsed",
    ),
    { isOptional: true },
  )
    .argument(
      '<file>',
      'a CSV, fixed-width or .xlsx statement: the postings of the period, or its operations with their outstanding amounts',
    )
    .option('--issuer <name>', 'the issuer of the statement; required if several are configured')
    .option('--apply', 'confirm the reversals that the statement proves, and reopen those that it disproves')
    .addOption(
      new Option('--decimal <mark>', 'how to read an amount such as 1.250').choices(['point', 'comma']),
    )
    .option(
      '--skew-seconds <seconds>',
      'the maximum clock skew between the issuer and the gateway (default: 300, applied to missing rows only)',
      createIntegerParser(0, 86_400),
    )
    .option(
      '--trust-absence',
      'accept a missing row as proof even if the file is not verifiably complete, or predates the operation',
    )
    .action(async (file, options) => (await import('./reconcile.ts')).reconcileCommand(file, options))
  addCaseCommands(program)

  addPeriodOptions(addStoreCommand(program, 'export', 'print the operations of a period as CSV'))
    .option('--client <name>', "export only this client's operations")
    .action(async (options) => (await loadActions()).exportOperations(options))

  addLimitOption(addStoreCommand(program, 'audit', 'list the audit log, newest first')).action(
    async (options) => (await loadActions()).printAuditLog(options),
  )
}

function addReversalCommands(reversal: Command): void {
  addLimitOption(
    addStoreCommand(reversal, 'list', 'list pending reversals: discrepancies first, then the oldest'),
  ).action(async (options) => (await loadActions()).printPendingReversals(options))
  addStoreCommand(
    reversal,
    'retry',
    'retry a reversal now; with no id, every reversal that is waiting for its issuer',
  )
    .argument('[id]', "the operation's id or RRN")
    .action(async (id, options) => (await loadActions()).retryReversalCommand(id, options))
  addStoreCommand(
    reversal,
    'resolve',
    'record that the issuer ledger shows no outstanding amount; the operation becomes REVERSADA',
  )
    .argument('<id>', "the operation's id or RRN")
    .requiredOption('--evidence <text>', 'who checked, and how')
    .action(async (id, options) => (await loadActions()).resolveReversalCommand(id, options))
}

function addReviewCommands(review: Command): void {
  const loadReviewActions = () => import('./reviews.ts')
  addLimitOption(
    addStoreCommand(review, 'list', 'list open reviews: contradictory responses first, then the newest'),
  ).action(async (options) => (await loadReviewActions()).printReviews(options))
  addStoreCommand(review, 'close', 'close a review, and record that in the audit log')
    .argument('[id]', "the operation's id or RRN")
    .option('--advices', 'close the review of every advice')
    .action(async (id, options) => (await loadReviewActions()).closeReview(id, options))
}

function addPeriodOptions(command: Command, { isOptional = false } = {}): Command {
  const method = isOptional ? 'option' : 'requiredOption'
  return command[method](
    '--from <time>',
    'the start, as in 2026-10-20T00:00:00-04:00; a date alone is 00:00 UTC',
    parseInstantMs,
  )[method]('--to <time>', 'the end, exclusive', parseInstantMs)
}

/** Returns epoch milliseconds. Rejects a time with no offset: an assumed zone could shift the period by hours. */
function parseInstantMs(text: string): number {
  try {
    return Temporal.Instant.from(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00Z` : text).epochMilliseconds
  } catch {
    throw new InvalidArgumentError(
      'Give a time with its offset, such as 2026-10-20T18:00:00Z, or a UTC date.',
    )
  }
}
