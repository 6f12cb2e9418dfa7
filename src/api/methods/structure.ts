import { StatisticsMethods } from './statistics.js';

/** Selecting and rearranging. */
export abstract class StructureMethods extends StatisticsMethods {}
