import { allMpis, noMpi, testScenarios } from "./jobs.js";

testScenarios("calls", noMpi, 1);
for (const mpi of allMpis) testScenarios("calls", mpi, 3);
