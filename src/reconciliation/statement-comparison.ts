import { listClientNames } from '../clients/client-names.ts'
import { noCurrency } from '../domain/money.ts'
import { hasPendingReversal, isPartialReversal, type Operation } from '../domain/operation.ts'
import { requireReversal } from '../domain/reversal.ts'
import type { AppliedStatement, CompletenessSummary } from '../store/statement-records.ts'
import type { Store } from '../store/store.ts'
import { compareInGroup, dependsOnGroup, type GroupResult, isShownByOriginal } from './compare-group.ts'
import {
  type Coverage,
  compareWithStatementRow,
  getEarliestArrivalMs,
  type ReconciliationResult,
} from './compare-row.ts'
import { type AbsentRow, Completeness, isReliableSource } from './completeness.ts'
import { listRoundedForms } from './csv/parse-cells.ts'
import type { FileSummary } from './csv/row-reader.ts'
import { createDifference, type Difference } from './difference.ts'
import { EvidenceCollector } from './statement-evidence.ts'
import { type AccumulatedRow, StatementHistory } from './statement-history.ts'
import { findListedOperations, getStatementRrn } from './statement-rrns.ts'
import type { ListedRow, StatementRow, StatementTable } from './statement-table.ts'
import { recordWaitReason, type WaitReason, type WaitSummary } from './wait-reasons.ts'

/** A change to a reversal that the statement justifies. */
export interface ReconciliationAction {
  readonly seq: number
  readonly rrn: string
  readonly row: StatementRow | undefined
  /** The period that `row` describes, which may span several statements. */
  readonly coverage: Coverage
  readonly action: NonNullable<ReconciliationResult['action']>
}

/** An action that has not yet been checked against the completeness of the whole file. */
type ActionCandidate = ReconciliationAction &
  AbsentRow &
  Pick<AccumulatedRow, 'sources'> & {
    /** The statements on which the rows of the rest of its group depend. */
    readonly groupSources: readonly AppliedStatement[]
    readonly supportingRrn: string | undefined
    readonly isRrnKnown: boolean
  }

type OperationWithRow = readonly [operation: Operation, row: ListedRow | undefined]

const maxDeadlineMs = 60_000

/** One pass over a statement and the store. It writes nothing, and keeps one page of each in memory. */
export class StatementComparison {
  /** The number of statement rows compared so far. */
  comparedRowCount = 0
  readonly history: StatementHistory
  readonly evidence: EvidenceCollector
  readonly #store: Store
  readonly #issuer: string
  readonly #assignsRrn: boolean
  #hasUnknownOutstandingRow = false
  readonly #coverage: Coverage
  readonly #candidates: ActionCandidate[] = []
  readonly #waitSummaries = new Map<WaitReason, WaitSummary>()
  readonly #roundedRrns = new Set<string>()
  readonly #file: FileSummary
  readonly #completeness: Completeness

  constructor(
    store: Store,
    issuer: string,
    coverage: Coverage,
    file: FileSummary,
    {
      assignsRrn = false,
      statements = [],
    }: { assignsRrn?: boolean; statements?: readonly AppliedStatement[] } = {},
  ) {
    this.#assignsRrn = assignsRrn
    this.#store = store
    this.#issuer = issuer
    this.#coverage = coverage
    this.#file = file
    this.history = new StatementHistory(store.queries, statements, coverage, file)
    this.evidence = new EvidenceCollector(coverage)
    this.#completeness = new Completeness(file)
  }

  /** Yields pages of differences, which may be empty. Marks the rows of `table` as taken. */
  async *findDifferences(table: StatementTable): AsyncGenerator<Difference[]> {
    for await (const page of this.#readExpectedOperations()) {
      const operations = page.filter((operation) => this.#isStatementOperation(operation))
      const partialReversals = page.filter(
        (each) => each.issuer === this.#issuer && isPartialReversal(each) && hasPendingReversal(each),
      )
      yield await this.#comparePairs(
        [
          ...operations.map(
            (operation): OperationWithRow => [operation, table.takeRow(this.#getRrn(operation) ?? '')],
          ),
          ...partialReversals.map((reversal): OperationWithRow => [reversal, undefined]),
        ],
        table,
      )
    }
    for (const rows of table.readRemainingPages()) {
      const found = await findListedOperations(
        this.#store.queries,
        rows.map(({ rrn }) => rrn),
        this.#assignsRrn,
      )
      // If the issuer reused an RRN, the newest operation has the row.
      const byRrn = new Map(
        found.filter((each) => this.#isStatementOperation(each)).map((each) => [this.#getRrn(each), each]),
      )
      const pairs = rows.flatMap((row): OperationWithRow[] => {
        const operation = byRrn.get(row.rrn)
        return operation ? [[operation, row]] : []
      })
      yield [
        ...(await this.#comparePairs(pairs, table)),
        ...this.#compareUnknownRows(rows.filter(({ rrn }) => !byRrn.has(rrn))),
      ]
    }
  }

  /** Call once, after the pass: only the whole statement shows whether a missing row is evidence. */
  getResult(trustsAbsence: boolean): { actions: ReconciliationAction[]; waiting: WaitSummary[] } {
    const actions = this.#candidates.filter((candidate) => {
      const reason = this.#findWaitReason(candidate, trustsAbsence)
      if (reason) recordWaitReason(this.#waitSummaries, reason, candidate.rrn)
      return reason === undefined
    })
    return { actions, waiting: [...this.#waitSummaries.values()] }
  }

  summarizeCompleteness(): CompletenessSummary {
    const summary = this.#completeness.summarizeEvidence()
    return { ...summary, defect: summary.defect ?? (this.#roundedRrns.size > 0 ? 'rounded' : null) }
  }

  #findWaitReason(candidate: ActionCandidate, trustsAbsence: boolean): WaitReason | undefined {
    const { rrn, row, action, supportingRrn } = candidate
    const { truncatedAmountRrn } = this.#file
    if (action === 'confirm' && truncatedAmountRrn && [rrn, supportingRrn].includes(truncatedAmountRrn))
      return 'truncated'
    if (action !== 'reopen' && !trustsAbsence) {
      const { skewMs } = this.#coverage
      const areReliable = (sources: readonly AppliedStatement[], requiresProof: boolean): boolean =>
        sources.every((source) => isReliableSource(source, candidate, { requiresProof, skewMs }))
      const provesAbsence = action === 'confirm' && row === undefined
      if (!areReliable(candidate.sources, provesAbsence) || !areReliable(candidate.groupSources, false))
        return 'other_statement'
      // A lost posting would change the sum.
      if (row !== undefined && this.history.isJournal && this.#file.defects.length > 0)
        return 'partial_journal'
    }
    if (row !== undefined) return undefined
    if (!candidate.isRrnKnown && (!trustsAbsence || this.#hasUnknownOutstandingRow)) return 'host_rrn_unknown'
    if (listRoundedForms(rrn).some((rounded) => this.#roundedRrns.has(rounded))) return 'rounded'
    if (trustsAbsence) return undefined
    // `flag` only alerts an operator, so it needs no evidence that the file is complete.
    const isUnverified = action === 'confirm' && !this.#completeness.excludesTruncation(candidate)
    return this.#completeness.findDefect() ?? (isUnverified ? 'unverified' : undefined)
  }

  /**
   * The approvals at the previous statement's boundary, the operations created in the period, and then older ones whose
   * reversals await confirmation.
   */
  async *#readExpectedOperations(): AsyncGenerator<Operation[]> {
    const { paginated } = this.#store.queries
    const { fromMs, toMs, skewMs } = this.#coverage
    const startMs = this.history.earlier.length > 0 ? fromMs - skewMs - maxDeadlineMs : fromMs
    const isExpected = ({ createdAtMs, attemptedAtMs, result, reversal }: Operation): boolean =>
      createdAtMs >= fromMs ||
      (result?.status === 'APROBADA' &&
        reversal === null &&
        attemptedAtMs + result.latencyMs > fromMs - skewMs)
    const clients = await listClientNames(this.#store)
    for await (const cursors of paginated.readCursors(clients, { fromMs: startMs, toMs })) {
      for await (const page of paginated.readBySeqs(cursors.map(([, seq]) => seq)))
        yield page.filter(isExpected)
    }
    const seenSeqs = new Set<number>()
    for (const stage of ['unconfirmed', 'discrepancy'] as const) {
      for await (const page of paginated.readAllPendingReversals(stage, this.#issuer)) {
        yield page.filter(({ createdAtMs, seq }) => createdAtMs < this.#coverage.fromMs && !seenSeqs.has(seq))
        for (const { seq } of page) seenSeqs.add(seq)
      }
    }
  }

  #getRrn(operation: Operation): string | undefined {
    return getStatementRrn(operation, this.#assignsRrn)
  }

  /** A requested reversal carries its target's RRN. */
  #isStatementOperation({ issuer, kind }: Operation): boolean {
    return issuer === this.#issuer && kind !== 'REVERSO'
  }

  async #comparePairs(pairs: OperationWithRow[], table: StatementTable): Promise<Difference[]> {
    const differences: Difference[] = []
    const { history } = this
    for (const [operation, tableRow] of pairs) {
      const { seq, currency } = operation
      const listed = history.assignCurrency(tableRow, currency)
      const listedRrn = this.#getRrn(operation)
      const rrn = listedRrn ?? operation.rrn
      this.evidence.recordRow(operation, listed, listedRrn !== undefined)
      const { row, coverage, sources } = history.isSelfContained(operation)
        ? { row: listed, coverage: this.#coverage, sources: [] }
        : await history.accumulateRow(operation, listed)
      const result = await this.#compareOperation(operation, row, coverage, table)
      const { difference, action, waitReason, effectiveRow = row, supportingRrn } = result
      const sentAtMs = getEarliestArrivalMs(operation)
      if (listed !== undefined) this.comparedRowCount++
      if (listed !== undefined && sentAtMs >= this.#coverage.fromMs)
        this.#completeness.recordListedRow(listed.line, sentAtMs)
      if (action) {
        const indeterminateAtMs = requireReversal(operation).scheduledAtMs
        this.#candidates.push({
          seq,
          rrn,
          row: effectiveRow,
          coverage,
          sources,
          groupSources: result.groupSources ?? [],
          action,
          supportingRrn,
          isRrnKnown: listedRrn !== undefined,
          currency,
          sentAtMs,
          indeterminateAtMs,
        })
      }
      if (waitReason) recordWaitReason(this.#waitSummaries, waitReason, rrn)
      // Near a boundary, either statement may be the one that lacks the row.
      if (result.isApprovalMissing && sources.length === 0) this.#completeness.recordMissingApproval()
      if (!difference) continue
      differences.push(createDifference(difference, rrn, effectiveRow, operation))
      if (listed) differences.push(...(await this.#compareConfirmedAmendments(operation, table)))
    }
    return differences
  }

  /** An amendment that the host posts after its reversal was confirmed may show only in the row of `original`. */
  async #compareConfirmedAmendments(original: Operation, table: StatementTable): Promise<Difference[]> {
    const unlisted = (await this.#store.queries.findFollowUps(original.rootSeq)).filter(
      (each) =>
        each.originalId === original.id &&
        isShownByOriginal(each) &&
        each.reversal?.state === 'REVERSADA' &&
        each.createdAtMs < this.#coverage.fromMs &&
        table.findRow(this.#getRrn(each) ?? '') === undefined,
    )
    return this.#comparePairs(
      unlisted.map((amendment) => [amendment, undefined]),
      table,
    )
  }

  async #compareOperation(
    operation: Operation,
    row: StatementRow | undefined,
    coverage: Coverage,
    table: StatementTable,
  ): Promise<GroupResult & { groupSources?: readonly AppliedStatement[] }> {
    if ((operation.kind === 'CONSULTA' || operation.kind === 'VERIFICACION') && row === undefined) {
      // An inquiry or a verification moves no money, so a statement need not list it.
      const effectiveRow = { rrn: operation.rrn, line: 0, amountMinor: 0, currency: operation.currency }
      return { ...compareWithStatementRow(operation, effectiveRow, coverage), effectiveRow }
    }
    const result = compareWithStatementRow(operation, row, coverage)
    if (!dependsOnGroup(operation, row, result)) return result
    const { seq, rootSeq } = operation
    const operations = await this.#store.queries.findGroup(rootSeq)
    const rowsBySeq = new Map([[seq, row]])
    const groupSources: AppliedStatement[] = []
    for (const member of operations.filter((each) => each.seq !== seq && each.kind !== 'REVERSO')) {
      const listed = this.history.assignCurrency(table.findRow(this.#getRrn(member) ?? ''), member.currency)
      const accumulated = await this.history.accumulateRow(member, listed, operation)
      rowsBySeq.set(member.seq, accumulated.row)
      groupSources.push(...accumulated.sources)
    }
    const findRow = (each: Operation): StatementRow | undefined => rowsBySeq.get(each.seq)
    return { ...compareInGroup(operation, { operations, coverage, findRow }), groupSources }
  }

  #compareUnknownRows(rows: ListedRow[]): Difference[] {
    this.comparedRowCount += rows.length
    this.#hasUnknownOutstandingRow ||= rows.some(({ amountMinor }) => amountMinor > 0)
    for (const { rrn } of rows) if (rrn.endsWith('000')) this.#roundedRrns.add(rrn)
    return rows
      .filter((row) => row.amountMinor > 0)
      .map((row) =>
        createDifference('unknown', row.rrn, this.history.assignCurrency(row, noCurrency), undefined),
      )
  }
}
