import { findByIdOrRrn } from '../../admin/search.ts'
import { closeReviews, listReviews } from '../../gateway/reviews.ts'
import type { ConfigOptions } from '../options.ts'
import { formatTable, printResult, warnIfTruncated } from '../output.ts'
import { openOperatorContext } from './context.ts'

export async function printReviews(options: ConfigOptions & { limit: number }): Promise<void> {
  await using operator = await openOperatorContext(options)
  const { limit } = options
  const responses = await listReviews(operator.store, 'response', limit)
  const reviews = [...responses, ...(await listReviews(operator.store, 'advice', limit - responses.length))]
  const rows = reviews.map(({ id, rrn, client, issuer, description }) => [
    id,
    rrn,
    client,
    issuer,
    description,
  ])
  printResult(options.json, reviews, () =>
    rows.length === 0
      ? ['No operation needs review.']
      : formatTable(['Id', 'RRN', 'Client', 'Issuer', 'Reason'], rows),
  )
  warnIfTruncated(reviews, options)
}

export async function closeReview(
  idOrRrn: string | undefined,
  options: ConfigOptions & { advices?: boolean },
): Promise<void> {
  if ((idOrRrn === undefined) === (options.advices === undefined))
    throw new Error("give either an operation's id or RRN, or --advices")
  await using operator = await openOperatorContext(options)
  const { store, actor } = operator
  const operation = idOrRrn === undefined ? undefined : await findByIdOrRrn(store, idOrRrn)
  const isUnknown = idOrRrn !== undefined && operation === undefined
  const closedCount = isUnknown ? 0 : await closeReviews(store, actor, operation?.id)
  if (idOrRrn !== undefined && closedCount === 0)
    throw new Error('no open review has that id or RRN; see "review list"')
  printResult(options.json, { closed: closedCount }, () => [`Reviews closed: ${closedCount}.`])
}
